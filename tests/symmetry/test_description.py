import mujoco
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from symtorch import Spaces, SymmetryError, load_symmetry
from tests.dog import JOINTS, LEGS, dog

FILE = """
joints: JOINTS
feet: [FR_foot, FL_foot, RR_foot, RL_foot]
mirror:
  - {swap: [[FL_*, FR_*], [RL_*, RR_*]], negate: [.*_hip, "*_thigh"]}
  - {normal: x, swap: [[FL_*, RL_*], [FR_*, RR_*]], negate: ["*_thigh", "*_calf"]}
default_pose: POSE
action: {joint_targets: all, scale: {FL_*: 0.5, "R[L,R]_calf": 0.25}}
obs:
  policy:
    - {history: 3, of: [vector, axial, vector, command, {joint_offsets: all, scale: 2}, action]}
    - {height_scan: [0.8, 0.4], resolution: 0.2}
  critic:
    - policy
    - {frames: 2, of: [{quaternion: wxyz}, {quaternion: xyzw}, joints]}
    - [joint_angles, joint_scalars, {joints: ["*_calf", "*_hip"]}, scalar, axial]
    - [{rotation_matrix: [3, 2]}, feet, {feet: vector}, {height_scan: [5, 3], ordering: yx}]
    - {each: [RL_calf, trunk, FL_calf, RR_calf, FR_calf], of: [{vector: y}, {axial: xz}]}
"""
# Isaac Lab lists joints level by level, where MuJoCo goes leg by leg.
ORDER = sorted(JOINTS, key=lambda name: ["hip", "thigh", "calf"].index(name[3:]))
POSE = np.random.default_rng(0).uniform(-0.5, 0.5, 12).round(3)
SCALE = np.array([0.5 if "FL" in n else 0.25 if n in ("RL_calf", "RR_calf") else 1 for n in ORDER])


def box(*shape):
    return Box(-np.inf, np.inf, shape, np.float64)


class Scene:
    """The dog among rocks, with all of it seen through a reflection of the world."""

    def __init__(self, reflection):
        rng, self.reflection = np.random.default_rng(1), reflection
        rocks = "".join(
            '<geom size="0.4" group="4" pos="{} {} {}"/>'.format(*reflection @ (x, y, -0.3))
            for x, y in rng.uniform(-0.6, 0.6, (8, 2))
        )
        self.model = mujoco.MjModel.from_xml_string(dog(rocks))
        self.data = data = mujoco.MjData(self.model)
        self.ids = np.array([JOINTS.index(name) for name in ORDER])
        mujoco.mj_forward(self.model, data)
        # Each joint takes the motion of the one that lies at its reflection.
        anchors, axes = data.xanchor[1:][self.ids], data.xaxis[1:][self.ids]
        opposite = np.linalg.norm(anchors[:, None] - anchors @ reflection, axis=2) < 1e-9
        self.joints = np.linalg.det(reflection) * opposite * (axes @ reflection @ axes.T)
        attitude = reflection @ Rotation.from_rotvec([0.2, -0.1, 0.7]).as_matrix() @ reflection
        data.qpos[:3] = reflection @ (0.1, 0.05, 0.42)
        mujoco.mju_mat2Quat(data.qpos[3:7], attitude.ravel())
        data.qpos[7 + self.ids] = self.joints @ rng.uniform(-0.6, 0.6, 12)
        self.targets = rng.uniform(-1, 1, (3, 12)) @ self.joints.T
        self.command = np.r_[(reflection @ (0.7, 0.3, 0))[:2], 0.4 * np.linalg.det(reflection)]

    def step(self, target):
        data = self.data
        for _ in range(20):
            data.qfrc_applied[6 + self.ids] = 20 * (target - data.qpos[7 + self.ids])
            mujoco.mj_step(self.model, data)
        mujoco.mj_forward(self.model, data)
        attitude = data.body("trunk").xmat.reshape(3, 3).copy()
        angles, action = data.qpos[7 + self.ids], (target - POSE) / SCALE
        body = [data.qvel[:3] @ attitude, data.qvel[3:6].copy(), -attitude[2], self.command]
        quaternions = [data.qpos[3:7], Rotation.from_matrix(attitude).as_quat(canonical=True)]
        frame = np.concatenate([*quaternions, data.qvel[6 + self.ids]])
        return [*body, 2 * (angles - POSE), action], frame

    def heights(self, indexing):
        x, y = np.meshgrid(np.linspace(-0.4, 0.4, 5), np.linspace(-0.2, 0.2, 3), indexing=indexing)
        yaw = Rotation.from_quat(self.data.qpos[3:7], scalar_first=True).as_euler("xyz")[2]
        offsets = Rotation.from_rotvec([0, 0, yaw]).apply(np.c_[x.ravel(), y.ravel(), np.zeros(15)])
        down, rocks = np.array([0, 0, -1.0]), np.array([0, 0, 0, 0, 1, 0], np.uint8)
        starts = self.data.qpos[:3] + offsets
        return [mujoco.mj_ray(self.model, self.data, p, down, rocks, 1, -1, None) for p in starts]

    def observe(self):
        data = self.data
        steps, frames = zip(*map(self.step, self.targets), strict=True)
        policy = np.r_[np.concatenate(sum(zip(*steps, strict=True), ())), self.heights("xy")]
        attitude, rates = data.body("trunk").xmat.reshape(3, 3), data.qvel[6 + self.ids]
        feet = np.array([data.geom(f"{leg}_foot").xpos for leg in LEGS])
        bodies = [data.body(n) for n in ("RL_calf", "trunk", "FL_calf", "RR_calf", "FR_calf")]
        critic = [
            *(policy, *frames[1:], data.qpos[7 + self.ids], np.abs(rates), rates[:4], rates[8:]),
            *(data.qpos[2], Rotation.from_matrix(attitude).as_euler("xyz"), attitude[:, :2]),
            *(feet[:, 2], (feet - data.qpos[:3]) @ attitude, self.heights("ij")),
            [(each.xpos[1], each.cvel[0], each.cvel[2]) for each in bodies],
        ]
        obs = {"policy": policy, "critic": np.concatenate([np.ravel(x) for x in critic])}
        return {key: torch.tensor(x) for key, x in obs.items()}, torch.tensor(steps[-1][-1])


@pytest.mark.parametrize(
    "element, diagonal", [(1, (1, -1, 1)), (2, (-1, 1, 1)), (3, (-1, -1, 1))], ids=str
)
def test_every_term_agrees_with_a_simulation_of_the_mirrored_scene(element, diagonal, tmp_path):
    (obs, action), expected = Scene(np.eye(3)).observe(), Scene(np.diag(diagonal)).observe()
    path = tmp_path / "dog.yaml"
    path.write_text(FILE.replace("JOINTS", str(ORDER)).replace("POSE", str(POSE.tolist())))
    spaces = Spaces(Dict({key: box(len(x)) for key, x in obs.items()}), box(12))
    symmetry = load_symmetry(path, spaces)
    assert symmetry.order == 4
    assert len(obs["policy"][-15:].unique()) == 15
    mapped = symmetry.map_obs(element, obs), symmetry.map_action(element, action)
    torch.testing.assert_close(mapped, expected, atol=1e-6, rtol=0)


def described(terms, size, **fields):
    mirror = {"swap": ["left_*", "right_*"], "negate": ["*_roll"]} | fields.pop("mirror", {})
    joints = ["left_roll", "left_knee", "waist_roll", "right_roll", "right_knee"]
    declared = {"joints": joints, "mirror": mirror, "action": "joint_targets", "obs": terms}
    return load_symmetry(declared | fields, Spaces(box(*np.atleast_1d(size)), box(5)))


def image_of(terms, size, **fields):
    values = torch.arange(1.0, np.prod(size) + 1).view(*np.atleast_1d(size))
    return described(terms, size, **fields).map_obs(1, values).tolist()


def test_small_terms_by_hand():
    assert image_of(["phase", {"scalar": 2}], 4) == [-1, -2, 3, 4]
    assert image_of("phase", 2, mirror={"phase_shift": 0}) == [1, 2]
    assert image_of({"image": [2, 3]}, (2, 3)) == [[3, 2, 1], [6, 5, 4]]
    assert image_of({}, 2) == [1, 2]
    knees_first = {"joints": ["*_knee", "left_roll", "right_roll"], "preserve_order": True}
    assert image_of(knees_first, 4) == [2, 1, -4, -3]


def test_a_history_that_is_not_flattened_is_mapped_along_its_last_axis():
    assert image_of("vector", (2, 3)) == [[1, -2, 3], [4, -5, 6]]


def test_a_diagonal_mirror_transposes_a_square_scan():
    terms = ["command", {"height_scan": [2, 2]}]
    assert image_of(terms, 7, mirror={"normal": [1, 1, 0]}) == [-2, -1, -3, 7, 5, 6, 4]


def test_a_shift_moves_angles_but_neither_rates_nor_offsets_from_a_symmetric_pose():
    knees = [{kind: "*_knee"} for kind in ("joint_angles", "joints", "joint_offsets")]
    shift = {"left_knee": 0.5, "right_knee": -0.5}
    assert image_of(knees, 6, mirror={"shift": shift}) == [2.5, 0.5, 4, 3, 6, 5]


def test_a_symmetric_pose_gives_an_exactly_linear_map():
    pose = {"left_roll": 0.1, "right_roll": -0.1, ".*_knee": 0.7}
    symmetry = described("joint_offsets", 5, default_pose=pose)
    assert not symmetry.obs.flat_maps[1].offset.any()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.permutations(range(12)))
def test_any_order_of_the_joints_gives_the_same_mirror(order):
    def mirrored(joints, values):
        mirror = {"swap": ["*L_*", "*R_*"], "negate": "*hip"}
        declared = {"joints": joints, "mirror": mirror, "action": "joints", "obs": "action"}
        return load_symmetry(declared, Spaces(box(12), box(12))).map_action(1, values)

    values = torch.arange(1.0, 13)
    expected = mirrored(JOINTS, values)
    assert expected[:3].tolist() == [-4, 5, 6]
    assert torch.equal(mirrored([JOINTS[i] for i in order], values[order]), expected[order])


@pytest.mark.parametrize(
    "terms, fields, message",
    [
        (
            ["vector", "joints"],
            {},
            r"shape \(5,\), but its terms have 8 entries: vector 3, joints 5",
        ),
        ("vectr", {}, "did you mean 'vector'"),
        ("quaternion", {}, "wxyz.*xyzw"),
        ({"vector": "xw"}, {}, "takes components"),
        ({"vector": None, "axial": None}, {}, "list them apart"),
        ({"command": 4}, {}, "write command alone"),
        ({"history": 2}, {}, "of: .terms."),
        ({"height_scan": [1.6, 1.0], "resolution": 0.3}, {}, "off centre"),
        ({"height_scan": [1.6, 1.0]}, {}, "a list of 2 counts"),
        ({"history": 10**6, "of": "joints"}, {}, "past the limit"),
        ({"joints": "left_knee"}, {}, "without its mirror image, 'right_knee'"),
        ({"joints": "*_hip"}, {}, "matches no joint"),
        ({"joints": "all", "scale": 0}, {}, "must not be 0"),
        ("feet", {}, "needs the key `feet`"),
        ("joints", {"feet": ["L", "R"]}, "pairs none of the feet"),
        ("joints", {"action": "action"}, "action includes itself"),
        ({f"g{n}": f"g{n + 1}" for n in range(2000)}, {"action": "g0"}, "nest past the limit"),
        ("joints", {"joints": ["a", "a"]}, "twice"),
        ("joints", {"default_pose": {"left_knee": 1}}, "depends on the action's scale"),
        ("joints", {"default_pose": {"*": 1, "left*": 2}}, "two values"),
        ("joints", {"mirror": {"negate": "left_roll"}}, "both or neither"),
        ("joints", {"mirror": {"shift": {"left_knee": 1}}}, "do not undo each other"),
        ("joints", {"mirror": {"swap": ["Left_*", "Right_*"]}}, "matches no joint, foot"),
        ("joints", {"mirror": {"swap": ["left_*", "right_*_*"]}}, "as many stars"),
        ("joints", {"mirror": {"swap": [["l*", "r*"], ["left*", "waist*"]]}}, "with each of"),
        ({"vector": "x"}, {"mirror": {"normal": [1, 1, 0]}}, "mixes x"),
        ({"image": [1, 5]}, {"mirror": {"normal": "x"}}, "only the left-right mirror"),
    ],
)
def test_a_wrong_description_is_refused_with_its_cause(terms, fields, message):
    with pytest.raises(SymmetryError, match=message):
        described(terms, 5, **fields)


def test_spaces_that_terms_do_not_fit_are_refused():
    declared = {"mirror": {}, "obs": "vector", "action": "scalar"}
    with pytest.raises(SymmetryError, match="leaves the space"):
        load_symmetry(declared, Spaces(Box(0, 1, (3,)), box(1)))
    with pytest.raises(SymmetryError, match="terms describe arrays"):
        load_symmetry(declared, Spaces(box(3), Discrete(2)))


def test_an_unquoted_star_is_explained(tmp_path):
    (path := tmp_path / "dog.yaml").write_text("mirror: {negate: [*_hip]}")
    with pytest.raises(ValueError, match="in quotes"):
        load_symmetry(path, Spaces(box(1), box(1)))
