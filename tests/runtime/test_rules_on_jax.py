"""The vocabulary is small enough for JAX: this back end runs the rules' own source under jit."""

import numpy as np
import pytest

import lrl_agents as lrl
from lrl_agents._runtime.rules.nested import map_leaves
from lrl_agents._runtime.rules.traced import Traced
from lrl_agents._runtime.rules.vocabulary import running_on
from support import game

jax = pytest.importorskip("jax")
jnp = jax.numpy


class Jax:
    fold = None

    def wrap(self, nested):
        return map_leaves(
            lambda _, x: Traced(self, x, x.shape, self.fold if x.shape else None), nested
        )

    def raw(self, nested):
        return map_leaves(lambda _, x: jnp.asarray(getattr(x, "value", x), float), nested)

    def elementwise(self, name, values):
        values = self.raw(values)
        result = (
            jnp.full_like(values[1], values[0]) if name == "fill" else getattr(jnp, name)(*values)
        )
        return self.wrap(result)

    def reduce(self, how, x):
        reductions = {"add": jnp.sum, "maximum": jnp.max, "minimum": jnp.min}
        return self.wrap(reductions.get(how, lambda x, axis: x[0])(self.raw(x), axis=0))

    def take(self, x, positions):
        return self.wrap(self.raw(x)[positions])

    def local(self, function, blocks):
        self.fold = object()
        result = self.raw(function(*self.wrap(tuple(blocks))))
        self.fold = None
        return result

    def fold_up(self, tree, local, totals, vectors):
        totals, vectors, pieces = self.raw(tuple(totals)), self.raw(tuple(vectors)), []
        for span, shape, parents in reversed(tree.blocks()):
            sent, kept = self.local(local, [x[span].reshape(shape) for x in totals + vectors])
            pieces.insert(0, [jnp.broadcast_to(x, shape).ravel() for x in kept])
            totals = tuple(x.at[parents].add(y) for x, y in zip(totals, sent, strict=True))
        return [self.wrap(jnp.concatenate(each)) for each in zip(*pieces, strict=True)]

    def fold_down(self, tree, local, root, vectors):
        result = jnp.full(tree.size, self.raw(root))
        for span, shape, parents in tree.blocks()[1:]:
            blocks = [x[span].reshape(shape) for x in self.raw(tuple(vectors))]
            result = result.at[span].set(self.local(local, [result[parents], *blocks]).ravel())
        return self.wrap(result)

    def by_infoset(self, tree, local, vectors):
        return self.fold_up(tree, lambda *blocks: ((), (local(*blocks),)), (), vectors)[0]

    def at_parent(self, tree, vector):
        return self.take(vector, np.concatenate([np.tile(p, w) for _, (w, _), p in tree.blocks()]))

    def at_root(self, root, rest):
        return self.elementwise("where", (np.arange(len(rest)) == 0, root, rest))

    def repeat(self, go, body, state, once):
        def step(carried):
            return self.raw(body(self.wrap(carried[1])))

        return self.wrap(jax.lax.while_loop(lambda c: c[0] != 0, step, self.raw((go, state)))[1])

    def require(self, holds, status):
        """The comparison with the compiled rule would show a step that had failed."""


@pytest.mark.parametrize("spec", ["pdcfr+", "omwu", "lrl-oftrl:eta=0.5", "lrl-oftrl"])
def test_a_rule_runs_unchanged_under_jit(spec):
    tree, backend = game("kuhn_poker").treeplexes[0], Jax()
    learner = lrl.make_learner(spec, tree)

    @jax.jit
    def step(state, utility):
        with running_on(backend):
            state = learner.rule.update(tree, *backend.wrap((state, utility)))
            return backend.raw((state, learner.rule.strategy(tree, state)))

    with jax.enable_x64():
        state = backend.raw(learner.rule_state)
        for utility in np.random.default_rng(0).normal(size=(10, tree.dimension)):
            state, strategy = step(state, utility)
            learner.observe_utility(utility)
            assert np.asarray(strategy) == pytest.approx(learner.next_strategy(), abs=1e-9)
