"""A robot's model, made ready to walk: a floor, a free base, and servos."""

import mujoco
import numpy as np

TIMESTEP = 0.005
FLOOR, CAMERA = "symtorch/floor", "symtorch/side"
# A servo's torque for each radian, as a share of the robot's weight times its leg's length.
STIFFNESS = 0.6
DAMPING_TIME = 0.04
FOOT_RADIUS = 0.02


def build_scene(spec: mujoco.MjSpec) -> mujoco.MjModel:
    """The robot of `spec`, alone on a flat floor, with servos that have no gains yet."""
    base = max(spec.worldbody.bodies, key=lambda body: len(body.find_all("joint")), default=None)
    if base is None:
        raise ValueError("it has no bodies")
    if not base.joints:
        base.add_freejoint()
    for body in spec.worldbody.bodies:
        if body is not base:
            spec.delete(body)
    for element in (*spec.sensors, *spec.pairs, *spec.worldbody.geoms):
        spec.delete(element)
    for geom in spec.geoms:  # The robot touches the floor, and not itself.
        geom.contype, geom.conaffinity = int(bool(geom.contype or geom.conaffinity)), 0
    _add_missing_feet(base)
    _add_floor(spec)
    base.add_camera(
        name=CAMERA, mode=mujoco.mjtCamLight.mjCAMLIGHT_TRACKCOM, quat=[0.82, 0.57, 0, 0]
    )
    _fit_servos(spec)
    spec.option.timestep, spec.option.integrator = TIMESTEP, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    model = spec.compile()
    if model.jnt_type[0] != mujoco.mjtJoint.mjJNT_FREE or model.nq != model.njnt + 6:
        raise ValueError("its base must be free, and its other joints hinges or slides")
    return model


def fit_to_size(model: mujoco.MjModel, leg_length: float) -> None:
    """Set the servos' gains and the camera's distance."""
    model.camera(CAMERA).poscom0 = leg_length * np.array([0, -4, 1.4])
    stiffness = STIFFNESS * model.body_subtreemass[1] * 9.81 * leg_length
    model.actuator_gainprm[:, 0] = stiffness
    model.actuator_biasprm[:, 1:3] = -stiffness, -stiffness * DAMPING_TIME


def _add_floor(spec: mujoco.MjSpec) -> None:
    """It is chequered, so that a camera that follows the robot shows it moving."""
    spec.compiler.discardvisual, spec.visual.headlight.ambient = False, [0.5] * 3
    checker, flat = mujoco.mjtBuiltin.mjBUILTIN_CHECKER, mujoco.mjtTexture.mjTEXTURE_2D
    spec.add_texture(name=FLOOR, type=flat, builtin=checker, width=64, height=64)
    material = spec.add_material(name=FLOOR, texuniform=True, texrepeat=[2, 2])
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = FLOOR
    plane = mujoco.mjtGeom.mjGEOM_PLANE
    spec.worldbody.add_geom(name=FLOOR, type=plane, size=[0, 0, 1], material=FLOOR, contype=0)


def _add_missing_feet(base: mujoco.MjsBody) -> None:
    """A URDF is read without its meshes, which may leave a shin nothing but a link for its foot."""
    for shin in base.find_all("body"):
        is_last = shin.joints and len(shin.find_all("joint")) == len(shin.joints)
        if is_last and not any(geom.contype for geom in shin.find_all("geom")):
            for link in shin.find_all("body"):
                link.add_geom(size=[FOOT_RADIUS, 0, 0], mass=0, conaffinity=0)


def _fit_servos(spec: mujoco.MjSpec) -> None:
    """One in the place of each actuator, as strong as that; or, with none, one on each joint."""
    for index, joint in enumerate(spec.joints):
        joint.name = joint.name or f"joint {index}"
    if any(each.trntype != mujoco.mjtTrn.mjTRN_JOINT for each in spec.actuators):
        raise ValueError("each of its actuators must drive one joint")
    limits = {each.target: _torque_range(each) for each in spec.actuators}
    for actuator in spec.actuators:
        spec.delete(actuator)
    for key in spec.keys:
        key.ctrl, key.act = [], []
    for name, limit in (limits or {joint.name: np.zeros(2) for joint in spec.joints[1:]}).items():
        spec.add_actuator(
            target=name,
            trntype=mujoco.mjtTrn.mjTRN_JOINT,
            dyntype=mujoco.mjtDyn.mjDYN_NONE,
            biastype=mujoco.mjtBias.mjBIAS_AFFINE,
            gear=[1, 0, 0, 0, 0, 0],
            ctrllimited=False,
            forcelimited=bool(limit.any()),
            forcerange=limit,
        )


def _torque_range(actuator: mujoco.MjsActuator) -> np.ndarray:
    """(0, 0) stands for no limit. A motor's limit is that of its control."""
    force = actuator.forcerange
    if not force.any() and actuator.biastype == mujoco.mjtBias.mjBIAS_NONE:
        force = actuator.ctrlrange * actuator.gainprm[0]
    return np.sort(force * actuator.gear[0])
