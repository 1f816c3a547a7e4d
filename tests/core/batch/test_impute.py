import pandas as pd
import pytest

import pgmweave as pw

COPY = pw.Network(
    {"a": ["x", "y"], "b": ["x", "y"]}, {"b": ["a"]}, {"a": [0.3, 0.7], "b": [[1, 0], [0, 1]]}
)


@pytest.mark.parametrize("kind", ["network", "circuit"])
@pytest.mark.parametrize("how", ["mean", "draw"])
def test_rows_with_no_gap_are_kept_and_still_checked(kind, how):
    engine = pw.engine(pw.convert(COPY, kind))
    cases = pd.DataFrame({"a": ["x", "x", None, "y"], "b": ["x", None, "y", "y"]})
    assert engine.impute(cases, how=how).to_dict("list") == {name: list("xxyy") for name in "ab"}
    with pytest.raises(pw.ImpossibleEvidenceError) as caught:
        engine.impute(cases.assign(b=["y", None, "y", "y"]), how=how)
    assert list(caught.value.rows) == [0]
