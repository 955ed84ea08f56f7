<mujoco model="cart">
  <option timestep="0.01" integrator="implicitfast"/>
  <default>
    <joint axis="0 1 0" damping="0.01" armature="0.005"/>
    <velocity kv="0.02" gear="1" ctrlrange="-20 20"/>
  </default>
  <worldbody>
    <geom type="plane" size="0 0 1"/>
    <body name="base" pos="0 0 0.1">
      <freejoint/>
      <geom type="box" pos="-0.08 0 0" size="0.15 0.1 0.03" mass="2"/>
      <geom name="caster" type="sphere" pos="-0.2 0 -0.05" size="0.05" mass="0.1" condim="1" priority="1"/>
      <body name="left_wheel" pos="0 0.21 0">
        <joint name="left"/>
        <geom type="sphere" size="0.1" mass="0.3"/>
      </body>
      <body name="right_wheel" pos="0 -0.21 0">
        <joint name="right"/>
        <geom type="sphere" size="0.1" mass="0.3"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <velocity name="left" joint="left"/>
    <velocity name="right" joint="right"/>
  </actuator>
</mujoco>
