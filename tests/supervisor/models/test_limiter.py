import trio

from ramet.supervisor.models.limiter import Limiter


class Provider:
    """It takes `room` calls at once, each for a second, and tells the rest to wait for ten."""

    def __init__(self, room):
        self.room = room
        self.busy = 0
        self.most = 0
        self.limiter = Limiter()
        self.refusals = []
        self.starts = []

    async def call(self):
        while True:
            async with self.limiter.turn():
                self.starts.append(trio.current_time())
                if self.busy >= self.room:
                    await trio.sleep(0.1)
                    self.refusals.append(trio.current_time())
                    self.limiter.refused(10)
                    continue
                self.busy += 1
                self.most = max(self.most, self.busy)
                await trio.sleep(1)
                self.busy -= 1
                self.limiter.served()
                return

    async def serve(self, agents, calls):
        async def agent():
            for _ in range(calls):
                await self.call()

        async with trio.open_nursery() as nursery:
            for _ in range(agents):
                nursery.start_soon(agent)


async def test_it_narrows_to_what_the_provider_takes_and_nobody_asks_during_a_pause(autojump_clock):
    provider = Provider(2)
    await provider.serve(20, 10)
    assert not [start for start in provider.starts for at in provider.refusals if at < start < at + 10]
    assert len(provider.refusals) <= 18 + 3
    assert trio.current_time() < 140  # the work alone takes 100


async def test_it_widens_again_when_the_provider_has_room(autojump_clock):
    provider = Provider(1)
    await provider.serve(30, 1)
    provider.room = 100
    await provider.serve(30, 20)
    assert provider.most == 30
