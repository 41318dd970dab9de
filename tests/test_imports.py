import graphlib

import grimp


def test_no_module_is_in_an_import_circle():
    """The linter's contract compares siblings, so it misses a circle through an `__init__`."""
    graph = grimp.build_graph("lrl_agents", "lrl_envs", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("lrl_agents.play.engine") < order.index("lrl_agents.play.run")
