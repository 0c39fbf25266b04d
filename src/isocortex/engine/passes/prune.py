"""Drop the terms whose sums nothing reads."""

from collections import defaultdict

from isocortex.engine.plan import Plan, Term, Variable


def prune(plan: Plan) -> Plan:
    feeding: defaultdict[Variable, list[Term]] = defaultdict(list)
    for term in plan.terms:
        feeding[term.target.variable].append(term)
    pending = [view.variable for op in plan.ops for view in op.reads] + plan.watched
    while pending:
        pending.extend([term.source.variable for term in feeding.pop(pending.pop(), ())])
    live = [term for term in plan.terms if term.target.variable not in feeding]
    return Plan(plan.dt, live, plan.ops, plan.watched)
