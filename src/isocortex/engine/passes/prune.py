"""Drop the terms whose sums nothing reads."""

from collections import Counter, defaultdict

from isocortex.engine.plan import Plan, Term, Variable


def prune(plan: Plan) -> Plan:
    """Sums go from the last backward. A loop of unread sums therefore stays, to be refused like any other loop."""
    feeding: defaultdict[Variable, list[Term]] = defaultdict(list)
    for term in plan.terms:
        feeding[term.target.variable].append(term)
    readers = Counter([term.source.variable for term in plan.terms])
    readers.update([view.variable for op in plan.ops for view in op.reads] + plan.watched)
    unread = [variable for variable in feeding if not readers[variable]]
    while unread:
        for term in feeding.pop(unread.pop(), ()):
            readers[term.source.variable] -= 1
            if not readers[term.source.variable]:
                unread.append(term.source.variable)
    return Plan(plan.dt, [term for term in plan.terms if term.target.variable in feeding], plan.ops, plan.watched)
