"""What the throwing experiments share: a task on a robot, in memory, and how results are drawn and tested."""

from functools import partial
from importlib.resources import files

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

import acl
import qsl
from acl.learn.forward import Examiner
from runtime.process.workers import Workers
from runtime.trials.babbling import TaskProgram
from runtime.trials.runner import Runner

BLUE, ORANGE = "#2a6fb0", "#d9822b"


class Lab:
    def __init__(self, task, robot, filters=()):
        folder = files("acl.programs") / "throwing"
        self.spec, self.module = qsl.load(folder / f"{task}.qsl"), acl.load(folder / f"{task}.acl")
        self.task, self.robot = self.spec.task, robot
        self.examiner = Examiner(self.spec, filters)

    def findings(self, actions, seed, first=1):
        runner = Runner(self.robot, seed)
        trials = TaskProgram.of(self.spec, self.module, runner.driver().robot).trials(actions, first)
        thrown = (runner.simulate([trial])[0] for trial in trials)
        return [self.examiner.examine(result.trial.action, result.trace()) for result in thrown]

    def perform(self, actions, seed):
        return self.examiner.examples(self.findings(actions, seed))

    def babble(self, design, total, seed):
        done = []
        while len(done) < total:
            done += self.findings(design.upcoming(done, total), seed, len(done) + 1)
        return self.examiner.examples(done)


def side_by_side(function, jobs):
    """`function(*job)` for each job, on every core."""
    with Workers().map(partial(_apply, function), list(jobs)) as outcomes:
        results = list(outcomes)
    for result in results:
        if isinstance(result, qsl.Error):
            raise result
    return results


def _apply(function, job):
    return function(*job)


def difference(first, second, paired=False):
    """The means, the p of a two-sided t-test (Welch's unless paired), and Cohen's d."""
    test = stats.ttest_rel(first, second) if paired else stats.ttest_ind(first, second, equal_var=False)
    pooled = np.sqrt((np.var(first, ddof=1) + np.var(second, ddof=1)) / 2)
    effect = (np.mean(first) - np.mean(second)) / pooled
    return [f"{np.mean(first):.4f}", f"{np.mean(second):.4f}", f"{test.pvalue:.2g}", f"{effect:.2f}"]


def figure(panels=1, width=6.4):
    drawing = Figure((width, 3.2), dpi=100, layout="constrained")
    axes = drawing.subplots(1, panels, squeeze=False)[0]
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
    return drawing, *axes


def box_plot(path, groups, label, whiskers, legend=(), log=False):
    """`groups` has one sample for each name, or one for each entry of `legend`."""
    drawing, axes = figure()
    count = max(len(legend), 1)
    for index, colour in enumerate((BLUE, ORANGE)[:count]):
        drawn = axes.boxplot(
            [samples[index] if legend else samples for samples in groups.values()],
            positions=np.arange(len(groups)) + 0.34 * (index - (count - 1) / 2),
            widths=0.28,
            whis=whiskers,
            patch_artist=True,
            boxprops={"facecolor": colour},
            medianprops={"color": "black"},
            flierprops={"markersize": 3, "markeredgecolor": colour},
        )
        drawn["boxes"][0].set_label(legend[index] if legend else None)
    axes.set_xticks(range(len(groups)), list(groups))
    axes.set_ylabel(label)
    if log:
        axes.set_yscale("symlog", linthresh=1e-3)
    axes.set_ylim(bottom=0)
    if legend:
        drawing.legend(loc="outside upper center", ncols=2, frameon=False)
    drawing.savefig(path)
