"""Registers the converters and the reference engine."""

from collections.abc import Iterator

from pgmweave import ConverterSpec, EngineSpec, deferred, defined_in, hookimpl


@hookimpl
def pgmweave_converters() -> Iterator[ConverterSpec]:
    yield ConverterSpec(
        "spflow-to-circuit",
        "An SPFlow 1.1 module as a circuit, valid or not",
        factory=deferred("pgmweave_spflow.from_modules:from_spflow"),
        source="spflow",
        target="circuit",
        recognises=defined_in("spflow"),
    )
    yield ConverterSpec(
        "circuit-to-spflow",
        "A circuit as a trainable SPFlow 1.1 module",
        factory=deferred("pgmweave_spflow.to_modules:to_spflow", extra="spflow"),
        source="circuit",
        target="spflow",
    )
    yield ConverterSpec(
        "spflow-classic-to-circuit",
        "The nodes of classic SPFlow (spn) as a circuit, valid or not",
        factory=deferred("pgmweave_spflow.classic.reading:from_classic"),
        source="spflow-classic",
        target="circuit",
        recognises=defined_in("spn"),
    )
    yield ConverterSpec(
        "circuit-to-spflow-classic",
        "A circuit as the nodes of classic SPFlow (spn)",
        factory=deferred("pgmweave_spflow.classic.writing:to_classic"),
        source="circuit",
        target="spflow-classic",
    )


@hookimpl
def pgmweave_engines() -> Iterator[EngineSpec]:
    yield EngineSpec(
        "spflow",
        "SPFlow's own likelihoods; a reference for circuits",
        factory=deferred("pgmweave_spflow.engine:SPFlowEngine", extra="spflow"),
        kinds=("circuit",),
        capabilities=("marginals", "joint", "map", "log_evidence"),
        reference=True,
    )
