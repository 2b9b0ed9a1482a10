import pyarrow as pa
from hypothesis import example, given
from hypothesis import strategies as st

from budgetsweep.data.distinct import by_fingerprint

# The long ones differ only in bytes that a fingerprint does not look at.
CELLS = st.text("aé\0", max_size=10) | st.sampled_from("xyz").map(lambda c: "a" * 9 + c + "a" * 40)


@example([["a"], ["a", "beside a longer one"]])
@given(st.lists(st.lists(CELLS, min_size=1, max_size=20), min_size=1, max_size=4))
def test_fingerprints_never_merge_or_split_values(parts):
    codes, distinct = by_fingerprint([pa.array(["sliced off", *part])[1:] for part in parts])
    values = distinct.to_pylist()
    assert [values[code] for code in codes] == [cell for part in parts for cell in part]
    assert len(set(values)) == len(values) == len(set(codes))
