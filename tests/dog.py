"""A small quadruped in MJCF. Its right thighs turn about -y, so a mirror negates the thighs."""

LEGS = {"FR": (0.2, -0.1), "FL": (0.2, 0.1), "RR": (-0.2, -0.1), "RL": (-0.2, 0.1)}
JOINTS = [f"{leg}_{part}" for leg in LEGS for part in ("hip", "thigh", "calf")]


def leg(name, x, y, knee_range):
    return f"""
    <body name="{name}_hip" pos="{x} {y} 0">
      <joint name="{name}_hip" axis="1 0 0" range="-0.8 0.8"/>
      <geom type="sphere" size="0.04" mass="0.6" contype="0" conaffinity="0"/>
      <body name="{name}_thigh">
        <joint name="{name}_thigh" axis="0 {1 if y > 0 else -1} 0" range="-2.5 2.5"/>
        <geom type="capsule" size="0.02" fromto="0 0 0 0 0 -0.2" mass="0.8" contype="0"
              conaffinity="0"/>
        <body name="{name}_calf" pos="0 0 -0.2">
          <joint name="{name}_calf" axis="0 1 0" range="{knee_range}"/>
          <geom name="{name}_foot" type="sphere" size="0.02" pos="0 0 -0.2" mass="0.2"/>
        </body>
      </body>
    </body>"""


def dog(world="", knee_range="-2.7 2.7", rest=""):
    legs = "".join(leg(name, *place, knee_range) for name, place in LEGS.items())
    return f"""
    <mujoco>
      <compiler angle="radian"/>
      <default><joint damping="1" armature="0.02"/></default>
      <worldbody>
        {world}
        <body name="trunk" pos="0 0 0.45">
          <freejoint/>
          <geom type="box" size="0.2 0.08 0.04" mass="6" group="1"/>
          {legs}
        </body>
      </worldbody>
      {rest}
    </mujoco>"""
