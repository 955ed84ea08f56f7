"""Building the image of a Fetch or PointMaze state in a second simulator."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import mujoco
import numpy as np
import torch
from scipy.spatial.transform import Rotation

from benchmarks.checks.goal_policies import Policy, act
from symtorch.symmetry.spaces import to_tensors

# Places in Fetch's qpos and qvel.
ARM, FINGERS, OBJECT = slice(6, 13), [13, 14], slice(15, 18)
ATTITUDE, SPIN = slice(18, 22), slice(18, 21)


class Motion(NamedTuple):
    """A flip, a turn and a shift of the table, in that order."""

    flip: np.ndarray
    turn: np.ndarray
    shift: np.ndarray

    def vector(self, x: np.ndarray) -> np.ndarray:
        return (self.turn @ self.flip)[: len(x), : len(x)] @ x

    def point(self, x: np.ndarray) -> np.ndarray:
        return self.vector(x) + self.shift[: len(x)]


class Twins(NamedTuple):
    """A step, and the step from the image of its state, mapped back. Each is flattened."""

    obs: np.ndarray
    next_obs: np.ndarray
    twin_obs: np.ndarray
    twin_next_obs: np.ndarray


def twin_steps(
    env: Any, twin: Any, symmetry: Any, policy: Policy, steps: int, exploring: float
) -> Iterator[Twins]:
    """Steps of a policy, each beside its image under a random element that the arm can reach."""
    rng, generator, world = (
        np.random.default_rng(0),
        torch.Generator().manual_seed(0),
        env.unwrapped,
    )
    twin = twin.unwrapped
    env.reset(seed=0), twin.reset(seed=0)

    def flat(obs: Any, element: Any = None) -> np.ndarray:
        obs = to_tensors(env.observation_space, obs)
        obs = obs if element is None else symmetry.undo_obs(element, obs)
        return np.concatenate([obs[key] for key in env.observation_space])

    for _ in range(steps):
        mujoco.mj_forward(world.model, world.data)  # A step leaves the sites a substep behind.
        obs = observe(world)
        action = act(policy, obs, exploring, rng)
        action[:2] /= max(1, np.linalg.norm(action[:2]))  # So that any turn of it is an action.
        element, motion = random_motion(symmetry, obs["achieved_goal"], generator)
        built = put_image(world, twin, motion)
        following, _, terminated, truncated, _ = env.step(action)
        if built:
            image = flat(observe(twin), element)
            after = twin.step(symmetry.map_action(element, torch.tensor(action)).numpy())[0]
            yield Twins(flat(obs), flat(following), image, flat(after, element))
        if terminated or truncated:
            env.reset()


def observe(world: Any) -> Any:
    if hasattr(world, "point_env"):
        return world._get_obs(world.point_env.state_vector())
    return world._get_obs()


def random_motion(symmetry: Any, centre: np.ndarray, generator: Any) -> tuple[Any, Motion]:
    """An element that flips and turns the scene about `centre`, and then shifts it a little."""
    element, flip = symmetry.draw((), generator).double(), np.eye(3)
    axes = torch.eye(symmetry.action_space.shape[0])[:2]
    flip[:2, :2] = symmetry.finite_part.map_action(int(element[0]), axes)[:, :2].T
    turn = Rotation.from_euler("z", float(element[3:].sum())).as_matrix()
    here = np.append(centre[:2], 0)
    shift = here - turn @ flip @ here + np.append(element[1:3], 0)
    element[1:3] = torch.tensor(turn.T @ shift)[:2]  # An element shifts before it turns.
    return element, Motion(flip, turn, shift)


def put_image(world: Any, twin: Any, motion: Motion) -> bool:
    """Put the twin into the moved state; False if the arm cannot get there, or a wall is there."""
    data, image = world.data, twin.data
    twin.goal = motion.point(world.goal)
    if hasattr(world, "point_env"):
        twin.point_env.set_state(motion.point(data.qpos), motion.vector(data.qvel))
        return bool(image.ncon <= data.ncon)
    image.qpos[:], image.qvel[:] = data.qpos, data.qvel
    if motion.flip[1, 1] < 0:
        image.qpos[FINGERS], image.qvel[FINGERS] = (
            data.qpos[FINGERS][::-1],
            data.qvel[FINGERS][::-1],
        )
    if world.has_object:
        attitude = Rotation.from_quat(data.qpos[ATTITUDE], scalar_first=True).as_matrix()
        moved = Rotation.from_matrix(motion.turn @ motion.flip @ attitude @ motion.flip)
        image.qpos[ATTITUDE] = moved.as_quat(scalar_first=True)
        image.qpos[OBJECT] = motion.point(data.qpos[OBJECT])
        image.qvel[OBJECT] = motion.vector(data.qvel[OBJECT])
        # MuJoCo keeps a free body's spin in the body's own frame.
        image.qvel[SPIN] = np.linalg.det(motion.flip) * motion.flip @ data.qvel[SPIN]
    reached = _move_arm(world.model, data, image, motion)
    mujoco.mj_forward(twin.model, image)
    return reached


def _move_arm(model: Any, data: Any, image: Any, motion: Motion) -> bool:
    """Solve for the joints, by Newton's method. The gripper cannot turn, and keeps its attitude."""
    site, jacobian = model.site("robot0:grip").id, np.zeros((6, model.nv))
    mujoco.mj_jacSite(model, data, jacobian[:3], jacobian[3:], site)
    velocity, spin = np.split(jacobian @ data.qvel, 2)
    place, axes = motion.point(data.site_xpos[site]), data.site_xmat[site].reshape(3, 3).T
    for _ in range(60):
        mujoco.mj_kinematics(model, image), mujoco.mj_comPos(model, image)
        mujoco.mj_jacSite(model, image, jacobian[:3], jacobian[3:], site)
        twist = np.cross(image.site_xmat[site].reshape(3, 3).T, axes).sum(0) / 2
        error, solve = (
            np.append(place - image.site_xpos[site], twist),
            np.linalg.pinv(jacobian[:, ARM]),
        )
        if (size := np.abs(error).max()) < 1e-10:
            image.qvel[ARM] += solve @ (
                np.append(motion.vector(velocity), spin) - jacobian @ image.qvel
            )
            low, high = model.jnt_range[ARM].T
            outside = (image.qpos[ARM] < low) | (image.qpos[ARM] > high)
            return not (outside & (model.jnt_limited[ARM] > 0)).any()
        image.qpos[ARM] += solve @ error * min(1, 0.05 / size)
    return False
