"""OpenSpiel games written in Python, sound and faulty, that no name is registered for."""

import pyspiel
from open_spiel.python.games import kuhn_poker


def kuhn_type(name):
    kind = kuhn_poker._GAME_TYPE
    copied = "dynamics chance_mode information utility reward_model max_num_players min_num_players"
    provided = "information_state_string information_state_tensor observation_string"
    fields = [*copied.split(), *(f"provides_{each}" for each in provided.split())]
    return pyspiel.GameType(
        short_name=name,
        long_name=name,
        provides_observation_tensor=True,
        **{field: getattr(kind, field) for field in fields},
    )


class StakesState(kuhn_poker.KuhnPokerState):
    def returns(self):
        return [self.get_game().stake * each for each in super().returns()]


class Stakes(kuhn_poker.KuhnPokerGame):
    """Kuhn poker with an attribute that its game string does not show."""

    def __init__(self, stake=1.0, state=StakesState, name="stakes"):
        pyspiel.Game.__init__(self, kuhn_type(name), kuhn_poker._GAME_INFO, {})
        self.stake, self.state = stake, state

    def new_initial_state(self):
        return self.state(self)
