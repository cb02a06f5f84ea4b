"""Real work, forked halfway, gives the same later results in both sessions."""

from ..support.runs import runs

DATA = """
import numpy as np, pandas as pd, polars as pl, duckdb
import matplotlib.pyplot as plt
import statsmodels.formula.api as smf
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

np.random.seed(1)
rng = np.random.default_rng(2)
n = 40_000
sales = pd.DataFrame({
    "units": rng.poisson(5, n), "price": rng.uniform(1, 9, n), "cost": rng.uniform(0, 1, n),
    "shop": pd.Categorical(rng.choice(["north", "süd"], n)),
    "note": [f"order {i} 🐧" for i in range(n)],
    "raw": pd.Series([None if i % 7 else f"ref {i}" for i in range(n)], dtype=object),
    "day": pd.date_range("2026-01-01", periods=n, freq="min", tz="UTC"),
    "stock": pd.array([None if i % 5 else i for i in range(n)], dtype="Int64"),
})
renamed, notes, shops = sales.rename(columns=str.upper), sales["note"], sales["shop"]
by_day, groups = sales.set_index("day"), sales.groupby("shop", observed=True)
frame = pl.from_pandas(sales.drop(columns="raw"))
lazy = frame.lazy().filter(pl.col("units") > 3)
pd.set_option("display.float_format", lambda x: f"{x:.1f}!")
np.set_printoptions(precision=2)
pl.Config.set_tbl_rows(3)
plt.style.use("ggplot")
"""
MODELS = """
def logged(values):
    return np.log(values + shift)

shift = 1
columns = (FunctionTransformer(logged), ["price"]), (OneHotEncoder(), ["shop"])
forest = make_pipeline(make_column_transformer(*columns), RandomForestRegressor(5, max_depth=4))
forest.fit(sales[:900], sales.units[:900])
ols = smf.ols("units ~ price + C(shop)", sales[:900]).fit()
figure, axes = plt.subplots()
axes.plot(sales.price[:50], label="price")
connection = duckdb.connect()
totals = connection.sql("select shop, sum(units) as units from sales group by 1 order by 1").df()
"""
LATER = [
    "sales.loc[0, ['units', 'shop', 'note', 'day', 'stock']] = sales.loc[9, ['units', 'shop', "
    "'note', 'day', 'stock']]; sales.loc[0, 'shop'] = 'süd' if shops[0] == 'north' else 'north'\n"
    "print(sales.head(2).T, renamed.head(2).T, notes[0], shops[0], by_day.head(1).T, sales.dtypes)",
    "print(groups.price.mean(), pd.util.hash_pandas_object(sales).sum(), sales.raw.count())",
    "print(frame, frame.schema)\n"
    "print(lazy.group_by('shop').agg(pl.col('units').sum()).sort('shop').collect())",
    "shift = 3\nprint(forest.predict(sales[-5:]))\n"
    "print(forest.fit(sales[:200], sales.units[:200]).predict(sales[:5]))",
    "print(ols.params, ols.predict(sales[-3:]), ols.rsquared)",
    "print(rng.random(2), np.random.rand(2), totals)",
    "print(duckdb.connect().sql('select count(*), max(note) from sales').fetchall())",
    "axes.set_title('Prices'); figure",
    "plt.bar(['a', 'b'], [1, 2]);",
]  # fmt: skip


def test_an_analysis_goes_on_alike_in_a_fork(session, fork):
    session.value(DATA)
    session.value(MODELS)
    forked = fork(session)

    (lacking,) = forked.created["restore"]["missing"]
    assert (lacking["name"], lacking["run_id"]) == ("connection", runs(session)[1]["run_id"])
    for code in LATER:
        original, copy = (seen(each.run(code)) for each in (session, forked))
        assert original["error"] is None, original
        assert original["stdout"] or original["pictures"]
        assert copy == original


def seen(run):
    pictures = [attachment["sha256"] for attachment in run["attachments"]]
    return {"pictures": pictures, **{key: run[key] for key in ("stdout", "stderr", "error")}}


CODE = """
import abc, collections, contextlib, dataclasses, enum, functools, inspect, itertools, re, typing
import decimal, random, xml.dom.minidom, pydantic
import numpy as np
from random import randint
from sys import path

class Colour(enum.Enum):
    RED = enum.auto()
    GREEN = enum.auto()

Size = typing.NewType("Size", int)
Point = collections.namedtuple("Point", "x y")

class Shape(abc.ABC):
    made = []
    def __init__(self):
        Shape.made.append(self)
    @abc.abstractmethod
    def area(self): ...
    @functools.cached_property
    def twice(self):
        return 2 * self.area()

@dataclasses.dataclass(eq=False)
class Square(Shape):
    side: Size
    colour: Colour = Colour.RED
    def __post_init__(self):
        super().__init__()
    def area(self):
        return self.side ** 2 * scale

Shape.register(int)

class Plugin:
    names, limit = [], 1
    def __init_subclass__(cls):
        Plugin.names.append(cls.__name__)

class Csv(Plugin):
    limit = 1

class Planet(enum.Enum):
    EARTH = (6, 1)
    def __init__(self, radius, moons):
        self.moons = moons

class Slotted:
    __slots__ = ("value",)

class Order(pydantic.BaseModel):
    count: int = 1

class Late:
    def __setstate__(self, state):
        self.__dict__.update(state, factor=defined_later)

def counter():
    count = 0
    def up():
        nonlocal count
        count += 1
    return up, lambda: count

@functools.lru_cache(maxsize=10)
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

@contextlib.contextmanager
def scaled(by):
    global scale
    scale *= by
    yield

late = Late(); late.factor = 7
defined_later = 7
scale = 1
square, point, order, slotted = Square(3), Point(1, 2), Order(count="4"), Slotted()
slotted.value = shared = [1]
alias, holder = shared, {"list": shared, "square": square}
cycle = []; cycle.append(cycle)
up, count = counter(); up()
tally = collections.defaultdict(lambda: scale)
grid = np.arange(200_000.0).reshape(400, 500)
views = {"column": grid[:, 3], "flipped": grid[::-1].T}
cube = np.zeros((2, 3, 4)).transpose(1, 0, 2) + 1; face = cube[1]
words = np.array(["a", "b", "c"], object); last_words = words[1:]
frozen = np.arange(100_000); frozen.flags.writeable = False
days = np.arange("2026-01-01", 50_000, dtype="datetime64[D]")
with open("notes.txt", "w") as file:
    file.write("kept")
random.seed(4); decimal.getcontext().prec = 5
"""
CHECKS = """
shared.append(2); scale = 10; up(); grid[0, 3] = -1
face[0, 0] = Plugin.limit = 5; last_words[0] = "z"
with scaled(2): pass
[
    alias is shared is holder["list"] is slotted.value, cycle[0] is cycle,
    type(square) is Square, holder["square"] is square is Shape.made[0], Square(1) in Shape.made,
    square.colour is Colour.RED, square.twice, repr(square), point._replace(x=5),
    order.model_dump(), type(order) is Order, count(), tally["new"], fibonacci(20), late.factor,
    views["column"][0], views["flipped"][3, -1], frozen.flags.writeable, str(days[-1]),
    file.closed, file.name, open("notes.txt").read(),
    random.random(), str(decimal.Decimal(1) / 3), xml.dom.minidom.parseString("<a/>").toxml(),
    inspect.getsource(counter), randint(0, 999), random.random(), path is inspect.sys.path,
    Plugin.names, Csv.limit, Planet.EARTH.moons, isinstance(1, Shape), hasattr(slotted, "__dict__"),
    cube.max(), words.tolist(),
]
"""


def test_classes_closures_and_shared_objects_go_on_alike_in_a_fork(session, fork):
    session.value(CODE)
    session.checkpoint("start")
    forked = fork(session)
    assert forked.created["restore"]["missing"] == []

    original = session.value(CHECKS)
    assert forked.value(CHECKS) == original
    session.restore(checkpoint="start")
    assert session.value(CHECKS) == original
