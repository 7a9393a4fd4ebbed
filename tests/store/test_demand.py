from explorer.questions.pools import StepPools


def test_a_step_loads_only_the_pools_that_it_can_reach(ci, write):
    served = [("a", "one"), ("b", "one"), ("b", "two"), ("c", "two"), ("d", "three"), ("e", "")]
    jobs = [
        {"build": build, "step": f"on {queue}", "queue": queue, "agent": agent}
        | {"started_at": f"2026-03-0{day} 1{build % 10}:00:00", "duration_seconds": 60}
        | {"wait_seconds": 5}
        for day in (1, 5)
        for build, (queue, agent) in enumerate(served, 10 * day)
    ]
    ci.add(write("jobs.csv", jobs))

    def pools(step, *queues):
        fleet = StepPools(ci._space, "default", step, queues).fleet
        return sorted(sorted(pool.queues) for pool in fleet.pools)

    assert pools("on a", "a") == [["a", "b", "c"]]
    assert pools("on d", "e") == [["d"], ["e"]]
