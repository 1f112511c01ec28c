from tests.soak.run import Soak


async def test_a_short_soak_loses_doubles_and_leaks_nothing():
    faults, facts = await Soak(turns=150, members=15, kills=3, seed=1).run()
    assert not {name: examples for name, examples in faults.items() if examples}
    assert facts["kills"] == 3
    assert facts["finished answers"] > 50
