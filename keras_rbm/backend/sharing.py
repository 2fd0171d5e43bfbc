"""One XLA program for all the TensorFlow graphs that compute the same thing.

TensorFlow keeps each program until the process ends, under the name of its function, and every
model's trace has a new name. So a trace is registered again, named after its contents. The weights
are inputs of that function, which therefore holds on to no model. Nor does it have the trace's
Python stacks, which would be half of what is kept.
"""

import hashlib
import threading
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import context

_registering = threading.Lock()


def shared(traced: Any) -> Callable[..., Any]:
    """Stands in for a concrete function that is called eagerly."""
    graph, outputs = traced.graph.as_graph_def(), traced.structured_outputs
    library = {function.signature.name: function for function in graph.library.function}
    name = _registered(traced.function_def, library, {})
    captured, count = traced.captured_inputs, len(traced.outputs)
    template = tf.nest.map_structure(lambda _: 0, outputs)  # The tensors would keep the graph.

    def call(*arguments: Any) -> Any:
        inputs = [tf.constant(each) for each in tf.nest.flatten(arguments) if each is not None]
        results = context.context().call_function(name.encode(), [*inputs, *captured], count)
        return tf.nest.pack_sequence_as(template, results)

    return call


def _registered(original: Any, library: Mapping[str, Any], names: dict[str, str]) -> str:
    """Registers a function and those that it calls. `names` has the new names so far."""
    function = type(original)()
    function.CopyFrom(original)
    for node in function.node_def:
        for value in node.attr.values():
            for called in [value.func] if value.HasField("func") else value.list.func:
                if called.name not in names:
                    names[called.name] = _registered(library[called.name], library, names)
                called.name = names[called.name]
    name = function.signature.name = f"keras_rbm_{_digest(function)}"
    with _registering:
        if not context.context().has_function(name):
            context.context().add_function_def(function)
    return name


def _digest(function: Any) -> str:
    """A hash of what a function computes. Nodes count by position, as their names vary."""
    signature, nodes = function.signature, function.node_def
    places = {each.name: place for place, each in enumerate([*signature.input_arg, *nodes])}

    def edge(name: str) -> tuple[bool, int, list[str]]:
        node, *output = name.removeprefix("^").split(":")
        return name.startswith("^"), places[node], output

    def attributes(owner: Any) -> list[tuple[str, bytes]]:
        # The other underscored attributes are hints, some of them with a serial number.
        kept = (key for key in owner.attr if not key.startswith("_") or key.startswith("_Xla"))
        return sorted((key, owner.attr[key].SerializeToString(deterministic=True)) for key in kept)

    def inputs(node: Any) -> list[Any]:
        edges = list(map(edge, node.input))
        return [each for each in edges if not each[0]] + sorted(each for each in edges if each[0])

    contents = [
        attributes(function),
        [argument.type for argument in signature.input_arg],
        [shapes.SerializeToString() for shapes in _shapes(function)],
        [(node.op, node.device, inputs(node), attributes(node)) for node in nodes],
        [edge(function.ret[output.name]) for output in signature.output_arg],
        sorted(map(edge, function.control_ret.values())),
    ]
    return hashlib.sha256(repr(contents).encode()).hexdigest()[:32]


def _shapes(function: Any) -> list[Any]:
    """The shapes that a function declares for its inputs and for the variables among them."""
    declared = (own.attr.get("_output_shapes") for _, own in sorted(function.arg_attr.items()))
    handles = (data for argument in function.signature.input_arg for data in argument.handle_data)
    return [*filter(None, declared), *handles]
