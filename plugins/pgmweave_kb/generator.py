"""The CPT generator `knowledge-base`."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

import pgmweave as pw
from pgmweave.toolkit import Evidence, FilePath, Name
from pgmweave_kb.files.knowledge_base import KnowledgeBase, as_knowledge
from pgmweave_kb.knowledge.arguments import by_node
from pgmweave_kb.knowledge.labels import unlabelled_cpts
from pgmweave_kb.knowledge.layout import Layout, Rules, class_rules
from pgmweave_kb.knowledge.needs import check_complete
from pgmweave_kb.knowledge.statements import Kind
from pgmweave_kb.knowledge.states import match
from pgmweave_kb.report.gaps import KnowledgeReport, make_report
from pgmweave_kb.rules.by_class import NOISY_RULES, product_rule
from pgmweave_kb.rules.size import check_size
from pgmweave_kb.rules.top_down import top_down_rules

if TYPE_CHECKING:
    import pandas as pd


class KnowledgeNetwork(pw.Network):
    """A network that remembers the knowledge base it was written from."""

    knowledge: KnowledgeBase
    _layout: Layout
    # The classes whose numbers may give way.
    _yielding: frozenset[Name] = frozenset()

    def __init__(
        self,
        knowledge: KnowledgeBase,
        layout: Layout,
        cpts: Mapping[Name, ArrayLike],
        yielding: frozenset[Name],
    ) -> None:
        super().__init__(layout.states, layout.parents, cpts)
        self._set(knowledge=knowledge, _layout=layout, _yielding=yielding)

    @property
    def classes(self) -> dict[Name, Name]:
        """The class of each node that has one."""
        return dict(self._layout.classes)

    @cached_property
    def report(self) -> KnowledgeReport:
        """The knowledge base's contradictions, and how far this network strays from it."""
        return make_report(self, self.knowledge, self._layout, self._yielding)

    def rank(
        self,
        name: Name,
        state: Name,
        evidence: Evidence = None,
        *,
        engine: str | pw.Engine[Any] | None = None,
        **options: Any,
    ) -> "pd.Series":
        """Return the posterior of `state` for each node of a class, the most probable first.

        `engine` is an engine of this network, or the name of one that is built with `options`.
        """
        import pandas as pd

        name = match("class", name, self.knowledge.states)
        states = self.knowledge.states[name]
        position = states.index(match("state", state, states, f" of the class {name!r}"))
        nodes = [node for node, its_class in self._layout.classes.items() if its_class == name]
        if not isinstance(engine, pw.Engine):
            engine = pw.engine(self, engine, **options)
        marginals = engine.marginals(evidence, nodes)
        posteriors = [self._layout.in_class_order(marginals[n], (n,))[position] for n in nodes]
        index = pd.Index(nodes, name=name, tupleize_cols=False)
        ranking = pd.Series(posteriors, index, dtype=float, name=states[position])
        return ranking.sort_values(ascending=False, kind="stable")


def generate(
    structure: pw.Structure,
    *,
    knowledge: KnowledgeBase | FilePath,
    classes: Mapping[Any, Name] | None = None,
    rule: Rules = None,
    overrides: Mapping[Any, ArrayLike] | None = None,
    max_memory: float | str | None = None,
) -> KnowledgeNetwork:
    """Write every CPT that a structure lacks.

    Args:
        knowledge: A knowledge base, or a file that holds one.
        classes: Each node's class; by default, its attribute "class".
        rule: One rule for all classes, or a rule for some. Others use the knowledge base's.
        overrides: CPTs for single nodes, laid out as for `Network` or labelled with their states.
            They replace the model's own.
        max_memory: The limit on memory, in bytes or as text such as "2GiB".
    """
    knowledge = as_knowledge(knowledge)
    overrides = by_node(structure, overrides, "overrides")
    cpts: dict[Name, Any] = {**structure.cpts, **overrides}
    rules = class_rules(knowledge, rule)
    layout = Layout(structure, knowledge.states, classes, cpts)
    check_complete(knowledge, layout, rules)
    cpts.update(unlabelled_cpts(overrides, layout.parents, layout.states))

    by_rule = defaultdict(list)
    for signature in layout.groups:
        by_rule[_rule_for(knowledge, rules, *signature)].append(signature)
    noisy = {node for name in NOISY_RULES for its in by_rule[name] for node in layout.groups[its]}
    noisy.update(node for node, cpt in cpts.items() if isinstance(cpt, pw.NoisyMax))
    check_size(layout.parents, layout.states, max_memory, noisy)
    priors = knowledge.priors
    shared = {signature: priors[signature[0]] for signature in by_rule["root"]}
    for signature, cpt in (shared | product_rule(knowledge, layout, by_rule["product"])).items():
        for node in layout.groups[signature]:
            cpts[node] = layout.in_own_order(cpt, (*layout.parents[node], node))
    for name, write in NOISY_RULES.items():
        for signature, factored in write(knowledge, layout, by_rule[name]).items():
            for node in layout.groups[signature]:
                cpts[node] = layout.noisy_in_own_order(factored, node)
    fitted = {
        node: rule
        for rule in ("closest", "fit")
        for signature in by_rule[rule]
        for node in layout.groups[signature]
    }
    if fitted:
        cpts.update(top_down_rules(knowledge, layout, cpts, fitted, max_memory))
    yielding = frozenset(name for name in rules if rules[name] == "closest")
    return KnowledgeNetwork(knowledge, layout, cpts, yielding)


def _rule_for(
    knowledge: KnowledgeBase, rules: Mapping[Name, str], child: Name, *parents: Name
) -> str:
    if not parents:
        return "root"
    is_lone = (
        len(parents) == 1 and knowledge.pair(Kind.PARENT_GIVEN_CHILD, parents[0], child) is None
    )
    # A lone parent's table is itself the CPT, as the product rule has it.
    return "product" if rules[child] == "closest" and is_lone else rules[child]
