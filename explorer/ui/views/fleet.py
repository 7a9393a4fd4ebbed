"""How many machines each pool needs, for what wait, at what price."""

from explorer.render.pools import pool_name
from explorer.ui import navigation, pickers, stores, typed, visit, widgets

ci, head = stores.ci(), widgets.Head()
pickers.require_builds(head)
pools = {pool.queues[0]: pool_name(pool.queues) for pool in ci.fleet().pools}
queue = head.optional("queue", "Pool", pools, placeholder="All", width=300)
head.minutes("target", "Target wait", placeholder="None", width=160)
percentile = head.whole("percentile", "For this % of jobs", 100, width=160)
traffic = head.decimal("traffic", "Times the traffic", 0.1, 20, width=160)
wait = typed.seconds(visit.view().pages.fleet.target, "The target wait")
result = ci.fleet(queue=queue, target_wait=wait, percentile=percentile, traffic=traffic)
head.answer(result, "fleet")
navigation.link("advice", "See what else would shorten a build")
