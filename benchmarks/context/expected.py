"""The facts that the analysis needs, computed here from the generated table, with no server,
kernel or pandas."""

import statistics
import warnings
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from . import customers
from .analysis import EPOCHS
from .customers import ROW_COUNT, Table
from .facts import Fact


def expected_facts() -> list[Fact]:
    table = customers.generate()
    models = _Models(table)
    return [
        *_overview(table),
        *_churn(table),
        *models.noisy_fit(),
        *models.scaled_fit(),
        *models.training_job(),
    ]


def _present(values: list[Any]) -> list[Any]:
    return [value for value in values if value is not None]


def _numeric(table: Table) -> Table:
    return {name: values for name, values in table.items() if not isinstance(values[0], str)}


def _overview(table: Table) -> Iterator[Fact]:
    # This also shows that both servers' kernels have the same libraries.
    yield Fact("load", "the versions", [version("pandas"), version("scikit-learn")])
    yield Fact("load", "the shape", [ROW_COUNT, len(table)])
    for name, values in table.items():
        yield Fact("head", name, [name, *_present(values[:5])])
        yield Fact("info", name, [name, len(_present(values))])
    for name, values in _numeric(table).items():
        known = _present(values)
        parts: list[str | float] = [name, "count", len(known)]
        parts += ["mean", statistics.fmean(known), "std", statistics.stdev(known)]
        parts += ["min", min(known), "50%", statistics.median(known), "max", max(known)]
        yield Fact("describe", name, parts)


def _churn(table: Table) -> Iterator[Fact]:
    churned = table["churned"]
    yield Fact("class balance", "the counts", [0, churned.count(0), 1, churned.count(1)])
    yield Fact("mistake", "the cause", ["KeyError", "Column not found: churn"])
    for plan in sorted(set(table["plan"])):
        outcomes = [left for left, p in zip(churned, table["plan"], strict=True) if p == plan]
        yield Fact("fix", plan, [plan, statistics.fmean(outcomes)])
    strengths = {}
    for name, values in _numeric(table).items():
        outcomes = [left for left, v in zip(churned, values, strict=True) if v is not None]
        strengths[name] = abs(statistics.correlation(_present(values), outcomes))
    for name in sorted(strengths, key=strengths.__getitem__)[-6:]:
        yield Fact("correlations", name, [name, strengths[name]])


class _Models:
    """Fits the same models as the analysis, on the same split."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.features = [name for name in _numeric(table) if name != "churned"]
        x = np.array([table[name] for name in self.features], dtype=float).T
        self.x = np.where(np.isnan(x), np.nanmedian(x, axis=0), x)
        self.y = np.array(table["churned"])
        self.train, self.test = train_test_split(np.arange(ROW_COUNT), random_state=0)
        self.scaled = StandardScaler().fit(self.x[self.train]).transform(self.x)

    def noisy_fit(self) -> Iterator[Fact]:
        width = len(self.features)
        yield Fact("split", "the shapes", [len(self.train), width, len(self.test), width])
        search = GridSearchCV(LogisticRegression(), {"C": [0.01, 0.1, 1, 10]}, scoring="roc_auc")
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            search.fit(self.x[self.train], self.y[self.train])
        yield Fact("noisy fit", "the warning", ["ConvergenceWarning", "failed to converge"])
        yield Fact("noisy fit", "the remedy", ["scale the data"])
        # Where a fit that has not converged stops depends on rounding errors.
        yield Fact("noisy fit", "the score", ["best AUC", search.best_score_], tolerance=0.03)

    def scaled_fit(self) -> Iterator[Fact]:
        model = LogisticRegression().fit(self.scaled[self.train], self.y[self.train])
        yield Fact("scaled fit", "the score", ["test AUC", self._test_auc(model)])
        predicted = model.predict(self.scaled[self.test])
        scores = precision_recall_fscore_support(self.y[self.test], predicted)
        for label in (0, 1):
            yield Fact("scaled fit", f"class {label}", [label, *(row[label] for row in scores)])
        weights = dict(zip(self.features, model.coef_[0], strict=True))
        for name in sorted(weights, key=lambda name: abs(weights[name]))[-5:]:
            yield Fact("coefficients", name, [name, weights[name]])
        risks = model.predict_proba(self.scaled)[:, 1]
        stayed = [row for row in np.argsort(-risks) if not self.y[row]]
        for row in stayed[:5]:
            customer = self.table["customer_id"][row]
            yield Fact("save", customer, [customer, self.table["plan"][row], risks[row]])

    def training_job(self) -> Iterator[Fact]:
        net = MLPClassifier((32,), random_state=0)
        for epoch in range(1, EPOCHS + 1):
            net.partial_fit(self.scaled[self.train], self.y[self.train], classes=[0, 1])
            line = [f"epoch {epoch}/{EPOCHS}", net.loss_, self._test_auc(net)]
            yield Fact("training job", f"epoch {epoch}", line)
        accuracy = net.score(self.scaled[self.test], self.y[self.test])
        yield Fact("training job", "the last line", ["finished with accuracy", accuracy])

    def _test_auc(self, model: Any) -> float:
        risks = model.predict_proba(self.scaled[self.test])[:, 1]
        return float(roc_auc_score(self.y[self.test], risks))
