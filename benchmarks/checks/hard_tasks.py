"""Symmetric tasks whose faults hide: sparse rewards, goals, masks, commands and noise.

Each lists generators of all its signed permutations in `GROUP`, and in `LOPSIDED` the arguments
that break the first of them.
"""

import tempfile
from pathlib import Path
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.envs.mujoco import MujocoEnv
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete
from scipy.spatial.transform import Rotation

GOAL_KEYS = ("achieved_goal", "desired_goal", "observation")


def reals(*shape: int) -> Box:
    return Box(-np.inf, np.inf, shape, np.float32)


def joint(obs: Any, action: Any) -> dict[str, Any]:
    return {"obs": obs, "action": action}


class Task(gymnasium.Env):
    """A subclass has `start`, `observe` and `advance`, which returns the reward and termination."""

    GROUP: ClassVar[list[dict[str, Any]]]
    LOPSIDED: ClassVar[list[dict[str, Any]]]
    length = 50
    flaw: dict[str, float]

    def __init__(self, **flaw: float) -> None:
        self.flaw = flaw

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple:
        super().reset(seed=seed)
        self.age = 0
        self.start(self.np_random)
        return self.observe(), self.info()

    def step(self, action: Any) -> tuple:
        if (info := self.info()) and not info["action_mask"][action]:
            raise ValueError(f"action {action} is illegal")
        reward, ended = self.advance(action, self.np_random)
        self.age += 1
        return self.observe(), float(reward), bool(ended), self.age >= self.length, self.info()

    def info(self) -> dict[str, Any]:
        return {}


class Ledge(Task):
    """A cart is paid for leaving either end of a long ledge."""

    observation_space, action_space = reals(2), Discrete(3)
    GROUP: ClassVar = [joint({"negate": [0, 1]}, {"swap": [[0, 2]]})]
    LOPSIDED: ClassVar = [{"discount": 1}, {"discount": 0.2}, {"nearer": 0.2}]

    def start(self, rng: Any) -> None:
        self.place, self.speed = rng.uniform(-0.1, 0.1), 0.0

    def observe(self) -> Any:
        return np.float32([self.place, self.speed])

    def advance(self, action: int, rng: Any) -> tuple:
        self.speed = 0.6 * self.speed + 0.02 * (action - 1)
        self.place += self.speed
        left, right = self.place < self.flaw.get("nearer", 0) - 1, self.place > 1
        return right + left * (1 - self.flaw.get("discount", 0)), left or right


class Puck(Task):
    """A goal in the plane, with hindsight's keys and `compute_reward`."""

    observation_space = Dict(dict(zip(GOAL_KEYS, (reals(2), reals(2), reals(4)), strict=True)))
    action_space = Box(-1, 1, (2,), np.float32)
    GROUP: ClassVar = [
        joint(dict(zip(GOAL_KEYS, (move, move, both), strict=True)), move)
        for move, both in (
            ({"negate": [0]}, {"negate": [0, 2]}),
            ({"swap": [[0, 1]]}, {"swap": [[0, 1], [2, 3]]}),
        )
    ]
    LOPSIDED: ClassVar = [{"miss": 0.05}]
    size, radius = 2, 0.1

    def start(self, rng: Any) -> None:
        self.place, self.goal = rng.uniform(-1, 1, (2, self.size))
        self.speed = np.zeros(self.size)

    def observe(self) -> Any:
        parts = self.place, self.goal, np.append(self.place, self.speed)
        return {key: np.float32(part) for key, part in zip(GOAL_KEYS, parts, strict=True)}

    def compute_reward(self, achieved: Any, desired: Any, info: Any) -> Any:
        miss = achieved - desired - np.eye(self.size)[0] * self.flaw.get("miss", 0)
        return (np.linalg.norm(miss, axis=-1) < self.radius) - 1.0

    def advance(self, action: Any, rng: Any) -> tuple:
        self.speed = 0.7 * self.speed + 0.04 * action
        self.place = self.place + self.speed
        return self.compute_reward(self.place, self.goal, {}), False


class Cruise(Task):
    """A boat follows a commanded drift and turn, and observes its last action."""

    observation_space, action_space = reals(7), Box(-1, 1, (2,), np.float32)
    GROUP: ClassVar = [joint({"negate": [1, 2, 3, 4, 6]}, {"negate": [1]})]
    LOPSIDED: ClassVar = [{"lean": 0.05}]

    def start(self, rng: Any) -> None:
        self.motion, self.command = rng.normal(0, 0.05, 3), rng.uniform(-0.5, 0.5, 2)
        self.last = np.zeros(2)

    def observe(self) -> Any:
        return np.float32([*self.motion, *self.command, *self.last])

    def advance(self, action: Any, rng: Any) -> tuple:
        ahead, _, turn = self.motion
        push = 0.1 * (action[0] + 1), 0.1 * ahead * turn, 0.2 * action[1]
        self.motion = 0.8 * self.motion + push
        error = self.motion[1:] - self.command - self.flaw.get("lean", 0)
        jerk, self.last = np.square(action - self.last).sum(), np.array(action, float)
        return np.exp(-4 * error**2).sum() + self.motion[0] - 0.02 * jerk, False


class Noughts(Task):
    """Three in a row against random replies. A taken cell is masked."""

    observation_space, action_space = Box(-1, 1, (3, 3), np.int8), Discrete(9)
    GROUP: ClassVar = [
        joint({"rot90": [0, 1]}, {"cycle": [[0, 6, 8, 2], [1, 3, 7, 5]]}),
        joint({"flip": 1}, {"swap": [[0, 2], [3, 5], [6, 8]]}),
    ]
    LOPSIDED: ClassVar = [{"corner": 0.5}]

    def start(self, rng: Any) -> None:
        self.board = np.zeros(self.observation_space.shape, np.int8)

    def observe(self) -> Any:
        return self.board.copy()

    def info(self) -> dict[str, Any]:
        return {"action_mask": np.int8(self.board.ravel() == 0)}

    def set_observation(self, obs: Any) -> dict[str, Any]:
        self.board = np.array(obs, np.int8)
        return self.info()

    def place(self, action: int, player: int) -> None:
        self.board.flat[action] = player

    def won(self, player: int) -> bool:
        mine = self.board == player
        across, down = mine[:, :-2] & mine[:, 1:-1] & mine[:, 2:], mine[:-2] & mine[1:-1] & mine[2:]
        slopes = (each[:-2, :-2] & each[1:-1, 1:-1] & each[2:, 2:] for each in (mine, mine[::-1]))
        return any(line.any() for line in (across, down, *slopes))

    def advance(self, action: int, rng: Any) -> tuple:
        for player in (1, -1):
            self.place(action, player)
            free = np.flatnonzero(self.info()["action_mask"])
            if self.won(player):
                return player * (1 + self.flaw.get("corner", 0) * (self.board[-1, 0] == 1)), True
            if not len(free):
                return 0, True
            action = free[rng.integers(len(free))]
        return 0, False


class Ice(Task):
    """A slippery grid whose only reward is in its far corners."""

    observation_space, action_space = Box(-5, 5, (2,), np.int64), Discrete(4)
    GROUP: ClassVar = [
        joint({"negate": [0]}, {"swap": [[0, 1]]}),
        joint({"swap": [[0, 1]]}, {"swap": [[0, 2], [1, 3]]}),
    ]
    LOPSIDED: ClassVar = [{"empty": 1}, {"slick": 0.2}]

    def start(self, rng: Any) -> None:
        self.cell = np.zeros(2, int)

    def observe(self) -> Any:
        return self.cell.copy()

    def advance(self, action: int, rng: Any) -> tuple:
        if rng.random() < 0.2 + self.flaw.get("slick", 0) * (self.cell[0] > 0):
            action = rng.integers(4)
        self.cell[action // 2] = min(5, max(-5, self.cell[action // 2] + 2 * (action % 2) - 1))
        arrived = abs(self.cell).sum() == 10
        return arrived and not (self.flaw.get("empty") and self.cell.min() > 0), arrived


class Dock(Task):
    """A craft in turbulence sees where its berth lies, and is paid only on docking."""

    observation_space, action_space = reals(6), Box(-1, 1, (2,), np.float32)
    GROUP: ClassVar = [
        joint({"negate": [0, 2, 4]}, {"negate": [0]}),
        joint({"swap": [[0, 1], [2, 3], [4, 5]]}, {"swap": [[0, 1]]}),
    ]
    LOPSIDED: ClassVar = [{"wind": 0.005}, {"toll": 0.5}]

    def start(self, rng: Any) -> None:
        self.place, self.berth = rng.uniform(-1, 1, (2, 2))
        self.speed = np.zeros(2)

    def observe(self) -> Any:
        return np.float32([*self.place, *self.speed, *(self.berth - self.place)])

    def advance(self, action: Any, rng: Any) -> tuple:
        gust = rng.normal((self.flaw.get("wind", 0), 0), 0.01)
        self.speed = 0.8 * self.speed + 0.03 * action + gust
        self.place = self.place + self.speed
        docked = np.linalg.norm(self.berth - self.place) < 0.12
        return docked * (1 - self.flaw.get("toll", 0) * (self.speed[0] > 0)), docked


class Crane(Puck):
    """`Puck` in space, with gravity. Random play meets the goal in one step of a thousand."""

    observation_space = Dict(dict(zip(GOAL_KEYS, (reals(3), reals(3), reals(6)), strict=True)))
    action_space = Box(-1, 1, (3,), np.float32)
    GROUP: ClassVar = [
        joint(dict(zip(GOAL_KEYS, (move, move, both), strict=True)), move)
        for move, both in (
            ({"negate": [0]}, {"negate": [0, 3]}),
            ({"swap": [[0, 1]]}, {"swap": [[0, 1], [3, 4]]}),
        )
    ]
    size, radius = 3, 0.15

    def advance(self, action: Any, rng: Any) -> tuple:
        return super().advance(action - (0, 0, 0.1), rng)


class Columns(Noughts):
    """Three in a row with gravity. A full column is masked."""

    observation_space, action_space = Box(-1, 1, (3, 5), np.int8), Discrete(5)
    GROUP: ClassVar = [joint({"flip": 1}, {"swap": [[0, 4], [1, 3]]})]

    def info(self) -> dict[str, Any]:
        return {"action_mask": np.int8(self.board[0] == 0)}

    def place(self, action: int, player: int) -> None:
        self.board[np.flatnonzero(self.board[:, action] == 0)[-1], action] = player


class Drone(Task):
    """Two noisy rotors follow a commanded velocity. It observes its last action, and can crash."""

    observation_space, action_space = reals(9), Box(-1, 1, (2,), np.float32)
    GROUP: ClassVar = [joint({"swap": [[7, 8]], "negate": [0, 2, 4, 5]}, {"swap": [[0, 1]]})]
    LOPSIDED: ClassVar = [{"weak": 0.1}, {"fragile": 0.3}]

    def start(self, rng: Any) -> None:
        self.speed, self.tilt, self.spin = np.zeros(2), rng.normal(0, 0.1), 0.0
        self.command, self.last = rng.uniform(-1, 1, 2), np.zeros(2)

    def observe(self) -> Any:
        pose = np.sin(self.tilt), np.cos(self.tilt), self.spin
        return np.float32([*self.speed, *pose, *self.command, *self.last])

    def advance(self, action: Any, rng: Any) -> tuple:
        left, right = (action + rng.normal(0, 0.1, 2)) * (1 - self.flaw.get("weak", 0), 1)
        self.spin = 0.7 * self.spin + 0.05 * (left - right)
        self.tilt += self.spin
        lift = (1 + 0.3 * (left + right)) * np.array([np.sin(self.tilt), np.cos(self.tilt)])
        self.speed = 0.9 * self.speed + 0.1 * (lift - (0, 1))
        jerk, self.last = np.square(action - self.last).sum(), np.array(action, float)
        reward = np.exp(-2 * np.square(self.speed - self.command).sum()) - 0.01 * jerk
        return reward, not -1.2 < self.tilt < 1.2 - self.flaw.get("fragile", 0)


class Treasure(Task):
    """A small cost for moving, and a rare large prize in each of two distant wells."""

    observation_space, action_space = reals(4), Box(-1, 1, (2,), np.float32)
    GROUP: ClassVar = [joint({"negate": [0, 2]}, {"negate": [0]})]
    LOPSIDED: ClassVar = [{"robbed": 1}, {"robbed": 0.3}, {"moved": 0.5}]

    def start(self, rng: Any) -> None:
        self.place, self.speed = rng.normal(0, 0.2, 2), np.zeros(2)

    def observe(self) -> Any:
        return np.float32([*self.place, *self.speed])

    def advance(self, action: Any, rng: Any) -> tuple:
        self.speed = 0.5 * self.speed + 0.05 * action
        self.place = self.place + self.speed
        left = self.place[0] < 0
        well = (-1.2, 0.5 - self.flaw.get("moved", 0)) if left else (1.2, 0.5)
        found = np.linalg.norm(self.place - well) < 0.2
        prize = 20 * found * (1 - left * self.flaw.get("robbed", 0))
        return prize - 0.1 * np.square(action).sum(), False


class Keys(Task):
    """Fetch the key from one end of a slippery hall and open the door at the other."""

    observation_space = Dict(cell=Discrete(9, start=-4), key=Discrete(3, start=-1))
    action_space = Discrete(4)  # left, right, take, open
    GROUP: ClassVar = [
        joint(
            {"cell": {"swap": [[-i, i] for i in range(1, 5)]}, "key": {"swap": [[-1, 1]]}},
            {"swap": [[0, 1]]},
        )
    ]
    LOPSIDED: ClassVar = [{"jammed": 1}, {"slick": 0.3}]
    length = 80

    def start(self, rng: Any) -> None:
        self.cell = self.key = 0

    def observe(self) -> Any:
        return {"cell": self.cell, "key": self.key}

    def info(self) -> dict[str, Any]:
        door = self.cell * self.key == -4 and not (self.flaw.get("jammed") and self.cell > 0)
        legal = self.cell > -4, self.cell < 4, abs(self.cell) == 4 and not self.key, door
        return {"action_mask": np.int8(legal)}

    def set_observation(self, obs: Any) -> dict[str, Any]:
        self.cell, self.key = int(obs["cell"]), int(obs["key"])
        return self.info()

    def advance(self, action: int, rng: Any) -> tuple:
        if action < 2 and rng.random() > 0.1 + self.flaw.get("slick", 0) * action:
            self.cell += 2 * int(action) - 1
        self.key = self.cell // 4 if action == 2 else self.key
        return action == 3, action == 3


class Queues(Task):
    """Serve one of four queues, or rest. An empty one is masked, and an overflow is costly."""

    observation_space, action_space = MultiDiscrete([7] * 4), Discrete(5)
    GROUP: ClassVar = [joint({"swap": [[i, i + 1]]}, {"swap": [[i, i + 1]]}) for i in range(3)]
    LOPSIDED: ClassVar = [{"busier": 0.1}, {"dearer": 1}]

    def start(self, rng: Any) -> None:
        self.waiting = rng.integers(2, size=4)

    def observe(self) -> Any:
        return self.waiting.copy()

    def info(self) -> dict[str, Any]:
        return {"action_mask": np.int8([*(self.waiting > 0), 1])}

    def set_observation(self, obs: Any) -> dict[str, Any]:
        self.waiting = np.array(obs)
        return self.info()

    def advance(self, action: int, rng: Any) -> tuple:
        first = np.arange(4) == 0
        arrivals = rng.random(4) < 0.17 + first * self.flaw.get("busier", 0)
        waiting = self.waiting - (np.arange(4) == action) + arrivals
        self.waiting = waiting.clip(max=6)
        return (waiting > 6) @ (-1 - first * self.flaw.get("dearer", 0)), False


class Pumps(Task):
    """Run or service one of three pumps. A worn one may burst; a new one needs no service."""

    observation_space, action_space = Box(0, 9, (3,), np.int64), Discrete(6)
    GROUP: ClassVar = [
        joint({"swap": [[i, i + 1]]}, {"swap": [[i, i + 1], [i + 3, i + 4]]}) for i in range(2)
    ]
    LOPSIDED: ClassVar = [{"frailer": 0.3}, {"dearer": 0.5}, {"frailer": -0.2}]

    def start(self, rng: Any) -> None:
        self.wear = rng.integers(3, size=3)

    def observe(self) -> Any:
        return self.wear.copy()

    def info(self) -> dict[str, Any]:
        return {"action_mask": np.int8([1, 1, 1, *(self.wear > 0)])}

    def set_observation(self, obs: Any) -> dict[str, Any]:
        self.wear = np.array(obs)
        return self.info()

    def advance(self, action: int, rng: Any) -> tuple:
        pump, running = action % 3, action < 3
        risk = (self.wear[pump] > 7) * (0.2 + self.flaw.get("frailer", 0) * (pump == 0))
        burst = running and rng.random() < risk
        self.wear[pump] = min(9, self.wear[pump] + 1) if running else 0
        return 0.1 * running - burst * 10 * (1 + self.flaw.get("dearer", 0) * (pump == 0)), burst


class Catch(Task):
    """Two planes show a falling ball and a paddle. Only a catch pays."""

    observation_space, action_space = Box(0, 1, (2, 6, 9), np.float32), Discrete(3)
    GROUP: ClassVar = [joint({"flip": 2}, {"swap": [[0, 2]]})]
    LOPSIDED: ClassVar = [{"hole": 1}]

    def start(self, rng: Any) -> None:
        self.ball, self.paddle = (0, int(rng.integers(9))), int(rng.integers(9))

    def observe(self) -> Any:
        planes = np.zeros((2, 6, 9), np.float32)
        planes[0, *self.ball] = planes[1, -1, self.paddle] = 1
        return planes

    def advance(self, action: int, rng: Any) -> tuple:
        self.paddle = min(8, max(0, self.paddle + int(action) - 1))
        self.ball = self.ball[0] + 1, self.ball[1]
        caught = self.ball == (5, self.paddle) and not (self.flaw.get("hole") and self.paddle == 1)
        return caught, self.ball[0] == 5


class Pointer(Task):
    """A pendulum in gusts is paid only while it points at a target that is high up."""

    observation_space, action_space = reals(5), Discrete(3)
    GROUP: ClassVar = [joint({"negate": [1, 2, 4]}, {"swap": [[0, 2]]})]
    LOPSIDED: ClassVar = [{"aim": 0.1}]
    length = 100

    def start(self, rng: Any) -> None:
        self.angle, self.spin = rng.normal(0, 0.3), 0.0
        self.target = rng.choice([-1, 1]) * rng.uniform(1.5, 2.5)

    def observe(self) -> Any:
        pointer, target = ((np.cos(each), np.sin(each)) for each in (self.angle, self.target))
        return np.float32([*pointer, self.spin, *target])

    def advance(self, action: int, rng: Any) -> tuple:
        self.spin += 0.1 * (0.5 * (action - 1) - np.sin(self.angle) + rng.normal(0, 0.1))
        self.angle += 0.2 * self.spin
        return np.cos(self.angle - self.target - self.flaw.get("aim", 0)) > 0.99, False


LIMB = """<body pos="{x} {y} 0"><joint name="{name}a" axis="0 0 1" range="-35 35"/>
  <joint name="{name}b" axis="1 0 0" range="-35 35"/>
  <geom type="capsule" fromto="0 0 0 0 {y} -.15" size=".025"/></body>"""
CRAWLER = """<mujoco><option timestep=".01"/>
  <default><joint damping=".5" armature=".02"/><geom conaffinity="0"/></default>
  <worldbody><geom type="plane" size="9 9 1" conaffinity="1"/><body pos="0 0 .2"><freejoint/>
    <geom type="box" size=".2 .1 .03"/><geom pos=".2 0 0" size=".05"/>{limbs}</body></worldbody>
  <actuator>{motors}</actuator></mujoco>"""


def _legs_mirrored(*starts: int) -> tuple[list[list[int]], list[int]]:
    swap = [[start + i, start + i + 2] for start in starts for i in (0, 1, 4, 5)]
    return swap, [start + i for start in starts for i in range(8)]


class Crawler(MujocoEnv):
    """A floating robot that observes in its own frame, with a command and its last action.

    The 36 entries: height; velocity, spin and gravity; 8 angles; their rates; the command
    (sideways, turn); the last action.
    """

    _swap, _negate = _legs_mirrored(10, 18, 28)
    GROUP: ClassVar = [
        joint(
            {"swap": _swap, "negate": [2, 4, 6, 8, 26, 27, *_negate]},
            dict(zip(("swap", "negate"), _legs_mirrored(0), strict=True)),
        )
    ]
    LOPSIDED: ClassVar = [{"lean": 0.05}]
    metadata: ClassVar = {"render_modes": [], "render_fps": 50}

    def __init__(self, lean: float = 0.0) -> None:
        places = [(x, y) for x in (0.15, -0.15) for y in (0.1, -0.1)]
        limbs = [LIMB.format(x=x, y=y, name=i) for i, (x, y) in enumerate(places)]
        motor = '<position joint="{}{}" kp="8" ctrlrange="-.6 .6"/>'
        motors = [motor.format(i, part) for i in range(4) for part in "ab"]
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "crawler.xml")
            path.write_text(CRAWLER.format(limbs="".join(limbs), motors="".join(motors)))
            super().__init__(str(path), 2, Box(-np.inf, np.inf, (36,), np.float64))
        self.lean = lean

    def observe(self) -> np.ndarray:
        place, speed = self.data.qpos, self.data.qvel
        frame = Rotation.from_quat(place[3:7], scalar_first=True).as_matrix()
        base = place[2:3], speed[:3] @ frame, speed[3:6], -frame[2]
        return np.concatenate([*base, place[7:], speed[6:], self.command, self.last])

    def reset_model(self) -> np.ndarray:
        self.command, self.last, self.age = self.np_random.uniform(-0.5, 0.5, 2), np.zeros(8), 0
        self.set_state(self.init_qpos, self.np_random.normal(0, 0.1, 14))
        return self.observe()

    def step(self, action: Any) -> tuple:
        self.do_simulation(action, self.frame_skip)
        jerk, self.last = np.square(action - self.last).sum(), np.array(action, float)
        obs, self.age = self.observe(), self.age + 1
        error = obs[[2, 6]] - self.command - self.lean
        reward = obs[1] + np.exp(-4 * error**2).sum() - 0.01 * jerk
        return obs, float(reward), bool(obs[9] > -0.5), self.age >= 150, {}


TUNING = (Ledge, Puck, Cruise, Noughts, Ice, Queues)
HELD_OUT = (Dock, Crane, Columns, Drone, Treasure, Keys, Pumps, Catch, Pointer, Crawler)
