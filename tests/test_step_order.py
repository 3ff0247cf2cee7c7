"""A step gives the same result however its operations are scheduled."""

import collections
import graphlib

import pytest
from helpers import SMALLEST, inputs, settings, sweep, trainer
from tensorflow.python.eager import context


def graph_that_ran(step):
    context.enable_run_metadata()
    try:
        step()
        functions = context.export_run_metadata().function_graphs
    finally:
        context.disable_run_metadata()
    return max((graph.node for each in functions for graph in each.partition_graphs), key=len)


# In tri_training no student waits for its own teacher's pass.
@pytest.mark.parametrize("name", sweep(["tri_training", "r3cgan"], always=["tri_training"]))
def test_each_use_of_a_variable_comes_before_or_after_each_change_to_it(name):
    driver = trainer(settings(method=name, **SMALLEST)).driver
    nodes = graph_that_ran(lambda: driver.step(inputs()))
    needs = {node.name: [each.lstrip("^").split(":")[0] for each in node.input] for node in nodes}
    earlier, uses = {}, collections.defaultdict(list)
    for node in graphlib.TopologicalSorter(needs).static_order():
        earlier[node] = {node}.union(*(earlier[each] for each in needs[node]))
    for node in (each for each in nodes if "Variable" in each.op):
        uses[needs[node.name][0]].append(node)
    pairs = [
        (a.name, b.name) for own in uses.values() for a in own for b in own if "Assign" in b.op
    ]
    assert pairs and not [(a, b) for a, b in pairs if a not in earlier[b] and b not in earlier[a]]
