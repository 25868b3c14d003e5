"""What a caller can see of a program over several calls, and how two such records differ."""

from dataclasses import dataclass

import foldplan
import torch

from .builder import storage

TOLERANCE = 1e-4  # as a share of a tensor's largest value
HALF_TOLERANCE = 0.03
LARGEST = 1e5


@dataclass
class Call:
    size: int  # which of the program's two sizes the inputs have
    owned: list[int]  # the outputs that share their storage with nothing else
    tensors: dict[str, torch.Tensor]  # the outputs, and the inputs afterwards
    state: dict[str, torch.Tensor]  # the members that have changed so far
    tied: set[str]  # members that share their storage with others


def members(module):
    if isinstance(module, foldplan.Split):
        return module.state()
    return dict(module.named_parameters(remove_duplicate=False)) | dict(
        module.named_buffers(remove_duplicate=False)
    )


def owned_outputs(outputs, others):
    storages = [storage(x) for x in (*outputs, *others)]
    return [
        index
        for index, x in enumerate(outputs)
        if storages.count(storage(x)) == 1 and x.is_floating_point() and x.is_contiguous()
    ]


def overwrite(outputs, owned):
    """A caller may write to a fresh result, and that must show nowhere else."""
    for index in owned:
        outputs[index].add_(1)


def named(outputs, inputs):
    tensors = {f"output {index}": x.clone() for index, x in enumerate(outputs)}
    return tensors | {f"input {index}": x.clone() for index, x in enumerate(inputs)}


@torch.no_grad()
def record(module, program, sizes):
    """The calls of the original, up to the first that fails or whose numbers get out of hand."""
    calls, changed = [], set()
    initial = {name: x.clone() for name, x in members(module).items()}
    for number, size in enumerate(sizes):
        inputs = program.inputs(size, number)
        torch.default_generator.manual_seed(number)
        try:
            outputs = module(*inputs)
        except Exception:  # guards raise errors of many types
            break
        held = members(module)
        owned = owned_outputs(outputs, [*inputs, *held.values()])
        overwrite(outputs, owned)
        changed |= {name for name, x in initial.items() if not torch.equal(x, held[name])}
        state = {name: held[name].clone() for name in sorted(changed)}
        storages = [storage(x) for x in held.values()]
        tied = {name for name in state if storages.count(storage(held[name])) > 1}
        tensors = named(outputs, inputs)
        if not all((x.float().abs() < LARGEST).all() for x in (tensors | state).values()):
            break
        calls.append(Call(size, owned, tensors, state, tied))
    return calls


def mismatch(got, want, tolerance):
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"is {got.dtype}{list(got.shape)}, not {want.dtype}{list(want.shape)}"
    if torch.equal(got, want):
        return ""
    error = (got.double() - want.double()).abs().max()
    return "" if error <= tolerance * max(1, want.double().abs().max()) else f"is off by {error:g}"


def call_difference(call, tensors, modules, tolerance):
    if tensors.keys() != call.tensors.keys():
        return "the number of outputs differs"
    for name, want in call.tensors.items():
        if problem := mismatch(tensors[name], want, tolerance):
            return f"{name} {problem}"
    held = [members(module) for module in modules]
    for name, want in call.state.items():
        problems = [mismatch(each[name], want, tolerance) for each in held if name in each]
        if not problems and name not in call.tied:
            return f"{name} is gone"
        if problems and all(problems):
            return f"{name} {problems[0]}"
    return ""


@torch.no_grad()
def difference(function, modules, program, calls, tolerance):
    """How `function`, whose state is in `modules`, departs from the recorded calls."""
    for number, call in enumerate(calls):
        inputs = program.inputs(call.size, number)
        torch.default_generator.manual_seed(number)
        outputs = function(*inputs)
        overwrite(outputs, call.owned)
        if problem := call_difference(call, named(outputs, inputs), modules, tolerance):
            return f"in call {number + 1}, {problem}"
    return ""
