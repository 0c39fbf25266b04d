"""A spiking classifier modelled on the insect's sense of smell."""

from typing import Any

__all__ = ["OlfactoryClassifier"]


def __getattr__(name: str) -> Any:
    """The command line does without scikit-learn, which takes most of a second to import."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from isocortex.models.olfaction.estimator import OlfactoryClassifier

    return OlfactoryClassifier
