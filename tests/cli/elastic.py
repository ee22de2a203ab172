"""What the tests of --min-workers share."""

import re
import signal

from cluster import ClusterCase


def group_sizes(chief):
    """Of each group that the chief has shown so far."""
    shown = re.findall(r"^(?:Going on|Training [\d,]+ weights)(.*)\n", chief.log(), re.MULTILINE)
    return [int((re.findall(r"on (\d+) worker", line) or [1])[0]) for line in shown]


class ElasticCase(ClusterCase):
    def await_group(self, chief, size):
        self.wait_until(lambda: group_sizes(chief)[-1:] == [size], chief)

    def await_steps(self, chief, model="m"):
        saved = self.last_step(model)
        self.wait_until(lambda: self.last_step(model) > saved, chief)

    def stop(self, chief):
        chief.terminate()
        self.finish(chief, code=128 + signal.SIGTERM)

    def assert_unbroken(self, more="", model="m"):
        """The newest weights are those that a process alone has at that step."""
        alone = f"{model}-alone"
        self.assertGreater(self.last_step(model), 0)
        self.train(alone, self.data, self.job, more, "--steps", self.last_step(model))
        ours, theirs = (self.report("inspect", [self.newest(each)]) for each in (model, alone))
        self.assertEqual(ours["weights_digest"], theirs["weights_digest"])
