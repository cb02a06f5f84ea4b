"""The analysis: the code that a model sends to find out why customers leave.

A change here changes the figures, so make it for realism, never for the ratio.
"""

from dataclasses import dataclass
from pathlib import Path

from .customers import FILE_NAME

POLLS = 4
EPOCHS_PER_POLL = 15
EPOCHS = POLLS * EPOCHS_PER_POLL


@dataclass(frozen=True)
class Step:
    """One piece of code, which both servers run."""

    name: str
    code: str
    is_job: bool = False
    draws_plot: bool = False


def open_gate(folder: Path, poll: int) -> None:
    """Let the job print the epochs that this poll is to see. Polls count from 0."""
    (folder / f"gate-{poll}").touch()


def last_line_before(poll: int) -> str:
    """How the job's last line begins once it has stopped for this poll."""
    return f"epoch {(poll + 1) * EPOCHS_PER_POLL}/{EPOCHS}"


_LOAD = f"""\
import matplotlib.pyplot as plt
import pandas as pd
import sklearn

print("pandas", pd.__version__, "scikit-learn", sklearn.__version__)
df = pd.read_csv("{FILE_NAME}")
df.shape"""

_HISTOGRAM = """\
fig, ax = plt.subplots()
for churned, group in df.groupby("churned"):
    ax.hist(group["tenure_months"], bins=30, alpha=0.6, label=f"churned={churned}")
ax.set(title="Tenure by outcome", xlabel="Months", ylabel="Customers")
ax.legend()
plt.show()"""

_SCATTER = """\
df.plot.scatter("monthly_fee", "outage_hours", c="churned", cmap="coolwarm", s=8)
plt.title("Fee and outages")
plt.show()"""

_SPLIT = """\
from sklearn.model_selection import train_test_split

X = df.select_dtypes("number").drop(columns="churned")
X = X.fillna(X.median())
X_train, X_test, y_train, y_test = train_test_split(X, df["churned"], random_state=0)
print(X_train.shape, X_test.shape)"""

# The features are not scaled, so each fit warns that it did not converge.
_NOISY_FIT = """\
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

search = GridSearchCV(LogisticRegression(), {"C": [0.01, 0.1, 1, 10]}, scoring="roc_auc")
search.fit(X_train, y_train)
print(f"best AUC {search.best_score_:.4f} with {search.best_params_}")"""

_SCALED_FIT = """\
from sklearn.metrics import classification_report, roc_auc_score
from sklearn.preprocessing import StandardScaler

scaler = StandardScaler().fit(X_train)
Z_train, Z_test = scaler.transform(X_train), scaler.transform(X_test)
model = LogisticRegression().fit(Z_train, y_train)
print(f"test AUC {roc_auc_score(y_test, model.predict_proba(Z_test)[:, 1]):.4f}")
print(classification_report(y_test, model.predict(Z_test), digits=4))"""

# The gates stand for slow epochs. They fix what each poll sees, which sleeping could not.
_JOB = f"""\
import os
import time

from sklearn.neural_network import MLPClassifier

net = MLPClassifier((32,), random_state=0)
for epoch in range({EPOCHS}):
    while not os.path.exists(f"gate-{{epoch // {EPOCHS_PER_POLL}}}"):
        time.sleep(0.01)
    net.partial_fit(Z_train, y_train, classes=[0, 1])
    auc = roc_auc_score(y_test, net.predict_proba(Z_test)[:, 1])
    print(f"epoch {{epoch + 1}}/{EPOCHS} loss {{net.loss_:.4f}} val_auc {{auc:.4f}}", flush=True)
print(f"finished with accuracy {{net.score(Z_test, y_test):.4f}}")"""

_LOSS_CURVE = """\
plt.plot(net.loss_curve_)
plt.title("Training loss")
plt.xlabel("Epoch")
plt.ylabel("Log loss")
plt.show()"""

_SAVE = """\
df["risk"] = model.predict_proba(scaler.transform(X))[:, 1]
at_risk = df[df["churned"] == 0].nlargest(100, "risk")
at_risk.to_csv("at_risk.csv", index=False)
at_risk[["customer_id", "plan", "risk"]].head()"""

STEPS = [
    Step("load", _LOAD),
    Step("head", "df.head()"),
    Step("info", "df.info()"),
    Step("describe", "df.describe()"),
    Step("class balance", 'df["churned"].value_counts()'),
    Step("mistake", 'df.groupby("plan")["churn"].mean()'),
    Step("fix", 'df.groupby("plan")["churned"].mean()'),
    Step("correlations", 'df.corr(numeric_only=True)["churned"].abs().nlargest(6)'),
    Step("histogram", _HISTOGRAM, draws_plot=True),
    Step("scatter plot", _SCATTER, draws_plot=True),
    Step("split", _SPLIT),
    Step("noisy fit", _NOISY_FIT),
    Step("scaled fit", _SCALED_FIT),
    Step("coefficients", "pd.Series(model.coef_[0], X.columns).sort_values(key=abs).tail(5)"),
    Step("training job", _JOB, is_job=True),
    Step("loss curve", _LOSS_CURVE, draws_plot=True),
    Step("save", _SAVE),
]
