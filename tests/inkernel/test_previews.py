"""Listing variables costs what the list shows, however large they are."""

import pytest

SETUP = """
import collections, dataclasses, tracemalloc, types, numpy, pandas, sys
@dataclasses.dataclass
class Batch:
    name: str
    data: object
class Own:
    __slots__ = ["data"]
    def __init__(self, data): self.data = data
    def __repr__(self): return f"Own of {self.data!r}"
class Rows(list): pass
numpy.set_printoptions(threshold=sys.maxsize)
N = 3_000_000
"""
LARGE = {
    "bytearray(N)": r"bytearray(b'\x00\x00",
    "[bytes(N)]": r"[b'\x00",
    "Rows([0] * N)": "Rows(0, 0, 0, 0, 0, 0, ...)",
    "set(range(N // 4))": "{0, 1, 2, 3, 4, 5, ...}",
    "collections.Counter(range(N // 4))": "Counter(0: 1, 1: 1",
    "collections.defaultdict(list, a=[0] * N)": "defaultdict('a': [0, 0",
    "dict.fromkeys(range(N // 4)).keys()": "dict_keys(0, 1",
    "collections.namedtuple('Pair', 'a b')(1, 'x' * N)": "Pair(1, 'xxx",
    "Batch('train', bytearray(N))": "Batch(name='train', data=bytearray(",
    "Own([0] * N)": "Own(data=[0, 0",
    "types.SimpleNamespace(text='x' * N)": "SimpleNamespace(text='xxx",
    "ValueError('x' * N)": "ValueError(",
    "numpy.zeros(N // 20)": "array([0.0, 0.0",
    "numpy.array(['x' * N], dtype=object)": "array(['xxx",
    "pandas.Series(['x' * N])": "Series(['xxx",
    "1 << N": "<int of 3,000,001 bits>",
}
SMALL = {
    "{'a': (1,), 'b': [], 'c': set()}": "{'a': (1,), 'b': [], 'c': set()}",
    "Batch('train', 1)": "Batch(name='train', data=1)",
    "Own(1)": "Own of 1",
    "numpy.arange(3)": "array([0, 1, 2])",
    "collections.Counter('aab')": "Counter({'a': 2, 'b': 1})",
}


@pytest.fixture(scope="module")
def prepared(server):
    """Its own session, as each listing covers all of a session's variables.

    With `env` it gets no automatic checkpoints, whose memory would be traced too.
    """
    session = server.session(env={"ANY": "value"})
    assert session.run(SETUP)["status"] == "completed"
    yield session
    session.close()


@pytest.mark.parametrize(("value", "start"), [*LARGE.items(), *SMALL.items()])
def test_a_preview_takes_little_memory(prepared, value, start):
    assert prepared.run(f"value = {value}; tracemalloc.start()")["status"] == "completed"
    listed = prepared.server.get(f"{prepared.path}/variables")["variables"]
    peak = prepared.run("_, peak = tracemalloc.get_traced_memory(); tracemalloc.stop(); peak")
    assert peak["result"] < 1_500_000
    assert next(v["preview"] for v in listed if v["name"] == "value").startswith(start)
