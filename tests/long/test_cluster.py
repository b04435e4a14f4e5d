import threading
import time

import psutil
from toys import TINY, same_weights

import repro


def test_a_job_whose_worker_is_killed_runs_again_on_another(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps Ray on loopback
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    from ray.cluster_utils import Cluster

    small = {"object_store_memory": 80 * 2**20, "include_dashboard": False}
    quick = {"health_check_period_ms": 500, "health_check_failure_threshold": 4}
    cluster = Cluster(True, head_node_args={"num_cpus": 0, "_system_config": quick, **small})
    disks = [tmp_path / "first", tmp_path / "second"]

    def add_worker(disk):
        disk.mkdir()
        return cluster.add_node(num_cpus=1, env_vars={"TMPDIR": str(disk)}, **small)

    def kill_in_mid_job(node):
        deadline = time.monotonic() + 120
        while not any(disks[0].glob("dueling-*/config.json")) and time.monotonic() < deadline:
            time.sleep(0.02)
        raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
        for process in [*raylet.children(recursive=True), raylet]:
            process.kill()
        add_worker(disks[1])

    try:
        assert cluster.address.startswith("127.0.0.1:")
        killer = threading.Thread(target=kill_in_mid_job, args=[add_worker(disks[0])])
        killer.start()
        options = TINY | {"eval_episodes": 2, "frames": 2000}
        outcomes = repro.sweep(
            ["pong"], ["dqn"], [0], tmp_path / "out", ray=cluster.address, **options
        )
        killer.join()
    finally:
        cluster.shutdown()
    run = tmp_path / "out/pong-dqn-seed0"
    assert outcomes == {run: None}
    assert any(disks[0].glob("dueling-*/config.json"))  # left by the job that was killed
    here = repro.train("pong", tmp_path / "here", agent="dqn", **options)
    assert same_weights(repro.load_agent(run).network, repro.load_agent(here).network)
    assert not repro.plan_sweep(["pong"], ["dqn"], [0], tmp_path / "out", **options).missing
