"""diffusers' DPM-Solver++, as a table of coefficients.

Each of its steps is a linear mix of the starting noise, the noise added since, and the head's predictions so
far. Stepping it once with a unit vector for each of those gives the mix, which then costs one product a step
and lets streams with different solvers share a batch.
"""

import functools
from dataclasses import dataclass

import torch
from diffusers.schedulers.scheduling_dpmsolver_multistep import DPMSolverMultistepScheduler
from torch import Tensor

_ALGORITHMS = {"ode": "dpmsolver++", "sde": "sde-dpmsolver++"}


@dataclass(frozen=True)
class Schedule:
    timesteps: Tensor  # [step]
    mix: Tensor  # [step, term]. The terms: the starting noise, each step's noise, each step's prediction


@functools.cache
def schedule(solver: str, steps: int, training_steps: int) -> Schedule:
    scheduler = DPMSolverMultistepScheduler(
        training_steps,
        beta_schedule="squaredcos_cap_v2",
        prediction_type="v_prediction",
        algorithm_type=_ALGORITHMS[solver],
    )
    scheduler.set_timesteps(steps)
    x, noises, predictions = torch.eye(1 + 2 * steps).split_with_sizes([1, steps, steps])
    rows = []
    for timestep, noise, prediction in zip(scheduler.timesteps, noises, predictions, strict=True):
        x = scheduler.step(prediction[None], timestep, x, variance_noise=noise[None], return_dict=False)[0]
        rows.append(x)
    return Schedule(scheduler.timesteps, torch.cat(rows))
