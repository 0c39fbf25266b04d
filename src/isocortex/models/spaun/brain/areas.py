"""Which brain area each population belongs to."""

from collections import defaultdict

import nengo

from isocortex.models.spaun.anatomy import AREAS


class Area(nengo.Network):
    """Populations made inside belong to this area, unless an area nested in it says otherwise."""

    def __init__(self, name: str) -> None:
        if name not in AREAS:
            raise KeyError(name)
        super().__init__(label=name)


def label_populations(network: nengo.Network) -> dict[str, list[nengo.Ensemble]]:
    """Label each ensemble "AREA: what it does", and list them by area."""
    found = defaultdict(list)

    def visit(network: nengo.Network, area: str, path: tuple[str, ...]) -> None:
        for ensemble in network.ensembles:
            ensemble.label = f"{area}: {' / '.join(path)}"
            found[area].append(ensemble)
        for child in network.networks:
            if isinstance(child, Area):
                visit(child, child.label, path)
            else:
                visit(child, area, (*path, child.label))

    visit(network, "", ())
    return dict(found)
