from explorer.store.duck import frame


def select(ci, query):
    """What a store holds, as a frame. `ci.sql` takes ten times as long, to lock a user's SQL in."""
    with ci._space.store.read() as con:
        return frame(con.sql(query))
