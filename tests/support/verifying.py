"""foldplan.verify without its processes, each of which would import the runtime again."""

import importlib
import pickle


def in_this_process(monkeypatch, roles=("original", "result")):
    package = importlib.import_module("foldplan._verify")
    worker = importlib.import_module("foldplan._verify.worker")
    in_own_process = package._in_own_process

    def run(role, task):
        if role not in roles:
            return in_own_process(role, task)
        return getattr(worker, role)(pickle.loads(pickle.dumps(task)))

    monkeypatch.setattr(package, "_in_own_process", run)
