"""The server takes its models from a bucket or the web, and follows them there."""

from harness import main
from object_store import StoreCase
from serving import PREDICT, ServingCase, logits_of

QUICK = "--reload-seconds 0.02"


class Remote(ServingCase, StoreCase):
    def setUp(self):
        super().setUp()
        names = [self.export(f"{seed}.safetensors", f"--seed {seed}") for seed in (1, 2)]
        self.files = [(self.dir / name).read_bytes() for name in names]
        self.wanted = [self.logits(name) for name in names]

    def score(self, server, path=PREDICT):
        return logits_of(server.ask(path, {"instances": self.rows}))

    def test_names_and_versions_in_a_bucket(self):
        checkpoint = self.newest("model")
        self.objects["all/churn/1.safetensors"] = self.files[0]
        self.objects[f"all/trained/{checkpoint.name}"] = checkpoint.read_bytes()
        self.objects["all-others/price.safetensors"] = self.files[0]
        server, churn = self.serve("s3://bucket/all", QUICK), "/v1/models/churn:predict"
        self.assertEqual(self.score(server, churn), self.wanted[0])
        self.assertEqual(self.score(server, "/v1/models/trained:predict"), self.wanted[1])
        server.refuses("/v1/models/price", status=404)
        self.objects["all/churn/2/model.safetensors"] = self.files[1]
        server.wait_until(lambda: self.score(server, churn) == self.wanted[1])
        self.objects["all/churn/2/model.safetensors"] = self.files[0]
        server.wait_until(lambda: self.score(server, churn) == self.wanted[0])
        self.assertEqual(server.metric("model_loads_total"), 4)

    def test_a_signed_address_is_followed_and_never_logged(self):
        self.objects["m.safetensors"] = self.files[0]
        server = self.serve([f"{self.store.url}/bucket/m.safetensors?signature=hush"], QUICK)
        self.assertEqual(self.score(server), self.wanted[0])
        del self.objects["m.safetensors"]
        server.wait_until(lambda: "warning" in server.process.log())
        self.assertEqual(self.score(server), self.wanted[0])
        self.objects["m.safetensors"] = self.files[1]
        server.wait_until(lambda: self.score(server) == self.wanted[1])
        self.assertNotIn("hush", server.process.log())


if __name__ == "__main__":
    main()
