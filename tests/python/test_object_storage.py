"""The package takes URLs wherever the command does."""

import os
import signal
import threading

import support

# isort: split
from harness import main
from object_store import StoreCase

import lockstep


class Urls(StoreCase, support.Case):
    def test_train_load_predict_and_output(self):
        model = lockstep.train(
            "s3://bucket/rows.csv", label="y", model_dir="gs://bucket/m", **support.QUICK
        )
        self.train("local", "rows.csv --label y", support.QUICK_ARGUMENTS)
        expected = self.lockstep("predict local rows.csv").stdout
        model.save("s3://bucket/e.safetensors")
        for url in ("s3://bucket/m", f"{self.store.url}/bucket/e.safetensors?sig=1"):
            lockstep.load(url).predict("gs://bucket/*.csv", output="s3://bucket/out/p.csv")
            self.assertEqual(self.objects.pop("out/p.csv").decode(), expected)
        with self.assertRaisesRegex(FileNotFoundError, "s3://bucket/absent has no checkpoint"):
            lockstep.load("s3://bucket/absent")

    def test_ctrl_c_ends_any_wait_for_a_silent_store(self):
        model = lockstep.train("rows.csv", label="y", **support.QUICK)

        def interrupt(request):
            os.kill(os.getpid(), signal.SIGINT)
            heard.append(returned.wait(15))
            returned.clear()
            answered.set()
            return request.refuse(403, "Denied")

        self.store.fault = interrupt
        returned, answered, heard = threading.Event(), threading.Event(), []
        calls = [
            lambda: lockstep.train("s3://bucket/rows.csv", label="y"),
            lambda: lockstep.load("s3://bucket/m"),
            lambda: model.predict("s3://bucket/rows.csv"),
            lambda: model.predict("rows.csv", output="s3://bucket/p.csv"),
            lambda: lockstep.inspect("s3://bucket/m"),
            lambda: model.report("rows.csv").save("s3://bucket/page.html"),
            lambda: model.save("s3://bucket/e.safetensors"),
        ]
        for call in calls:
            self.assertRaises(KeyboardInterrupt, call)
            returned.set()
            answered.wait(30)
            answered.clear()
        self.assertEqual(heard, [True] * len(calls))


if __name__ == "__main__":
    main()
