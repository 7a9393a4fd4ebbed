import random
from itertools import combinations

from explorer.render.shard_charts import Box, Plot


def test_labels_stay_inside_the_plot_and_off_the_points_and_each_other():
    chance = random.Random(1)
    for _ in range(20):
        dots = [Box(chance.uniform(0, 400), chance.uniform(0, 300), 7, 7) for _ in range(20)]
        plot = Plot(400, 300, list(dots))
        labels = [plot.place((dot.x, dot.y), 50, 10, range(8, 44, 7)) for dot in dots]
        labels = list(filter(None, labels))
        assert len(labels) >= 15
        assert all(25 <= box.x <= 375 and 5 <= box.y <= 295 for box in labels)
        assert all(abs(a.x - b.x) >= 50 or abs(a.y - b.y) >= 10 for a, b in combinations(labels, 2))
        assert not any(abs(a.x - b.x) < 28 and abs(a.y - b.y) < 8 for a in labels for b in dots)


def test_a_label_keeps_off_a_line():
    plot = Plot(400, 300, [])
    plot.add_line([(200, 150), (400, 150)])
    assert plot.place((200, 150), 50, 10, [8]) == Box(167, 150, 50, 10)
