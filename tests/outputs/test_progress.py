"""A job's progress is that of its outermost unfinished bar, or none."""

import contextlib

import pytest
from tqdm import tqdm

from jupyter_exec_agent.outputs.progress import ProgressReader


class Stream:
    """Gives real bars' writes to a reader, one by one or in batches."""

    encoding = "utf-8"

    def __init__(self, is_batched):
        self._reader = ProgressReader()
        self._is_batched = is_batched
        self._batch = ""

    def write(self, text):
        self._batch += text
        if text and not self._is_batched:
            self.percent()

    def flush(self):
        pass

    def percent(self):
        if self._batch:
            self._reader.feed(self._batch)
        self._batch = ""
        return self._reader.percent

    def bar(self, total, **options):
        return tqdm(range(total), file=self, mininterval=0, miniters=1, **options)


@pytest.fixture(params=[False, True], ids=["each write", "batched"])
def stream(request, monkeypatch):
    monkeypatch.setattr(tqdm, "monitor_interval", 0)
    return Stream(request.param)


def test_a_bar_is_followed_among_prints_and_forgotten_at_its_end(stream):
    seen = []
    for _ in stream.bar(4, desc="top 5% of rows"):
        stream.write("accuracy 93.5%\n")
        seen.append(stream.percent())
    assert (seen, stream.percent()) == ([0, 25, 50, 75], None)


@pytest.mark.parametrize("leave", [True, False])
@pytest.mark.parametrize("inner_total", [4, 5])
@pytest.mark.parametrize("label", ["", "epoch {}"])
def test_inner_bars_are_passed_over(stream, leave, inner_total, label):
    for epoch in stream.bar(4):
        for _ in stream.bar(inner_total, leave=leave, desc=label.format(epoch)):
            assert stream.percent() == epoch * 25
        assert stream.percent() == epoch * 25


def test_a_bar_whose_label_changes_or_that_follows_an_abandoned_one_is_followed(stream):
    with contextlib.closing(stream.bar(10, desc="abandoned")) as bar:
        bar.update(3)
    for step in (bar := stream.bar(4)):
        bar.set_description(f"loss {step}")
        assert stream.percent() == step * 25


@pytest.mark.parametrize(
    ("line", "percent"),
    [
        ("Progress: 12.5 %", 12.5),
        ("copying: 40% done", 40),
        ("accuracy 93.5%", None),
        ("40% completed the survey", None),
        ("progress: 250%", None),
        ("|  45%| a table |", None),
    ],
)
def test_a_percentage_counts_only_if_the_line_says_what_it_is(line, percent):
    reader = ProgressReader()
    reader.feed(line + "\n")
    assert reader.percent == percent


def test_of_widgets_the_first_unfinished_one_counts():
    reader = ProgressReader()
    reader.read_widgets(["100% [3/3] 3/3", "size [5/9]", "40% [4/10] 4/10", "80% [80/100] 80/100"])
    assert reader.percent == 40
