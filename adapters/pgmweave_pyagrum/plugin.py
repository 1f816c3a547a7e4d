"""Registers the converters and the reference engine."""

from collections.abc import Iterator

from pgmweave import ConverterSpec, EngineSpec, deferred, defined_in, hookimpl


@hookimpl
def pgmweave_converters() -> Iterator[ConverterSpec]:
    yield ConverterSpec(
        "pyagrum-to-network",
        "A pyAgrum BayesNet or MarkovRandomField",
        factory=deferred("pgmweave_pyagrum.from_pyagrum:to_network"),
        source="pyagrum",
        target="network",
        recognises=defined_in("pyagrum"),
    )
    yield ConverterSpec(
        "pyagrum-to-diagram",
        "A pyAgrum InfluenceDiagram",
        factory=deferred("pgmweave_pyagrum.from_pyagrum:to_diagram"),
        source="pyagrum-diagram",
        target="diagram",
        recognises=defined_in("pyagrum.influence_diagram"),
        priority=1,
    )
    yield ConverterSpec(
        "network-to-pyagrum",
        "A network as a pyAgrum BayesNet or MarkovRandomField",
        factory=deferred("pgmweave_pyagrum.to_pyagrum:from_network", extra="pyagrum"),
        source="network",
        target="pyagrum",
    )
    yield ConverterSpec(
        "diagram-to-pyagrum",
        "An influence diagram as pyAgrum's",
        factory=deferred("pgmweave_pyagrum.to_pyagrum:from_diagram", extra="pyagrum"),
        source="diagram",
        target="pyagrum",
    )


@hookimpl
def pgmweave_engines() -> Iterator[EngineSpec]:
    yield EngineSpec(
        "pyagrum",
        "pyAgrum's lazy propagation; a reference for networks",
        factory=deferred("pgmweave_pyagrum.engine:PyagrumEngine", extra="pyagrum"),
        kinds=("bayesian", "markov"),
        capabilities=("marginals", "joint", "map", "log_evidence"),
        reference=True,
    )
