"""Learning how to read a simulator's state off its observations."""

import numpy as np

from symtorch.diagnose.state.physics import FloatingBase

EXACT = 1e-5
CANDIDATES = 3
MAX_MIXED_COLUMNS = 512
FITTING_ROWS = 2048
TURNED = 0.005
DOWN = np.array([0.0, 0.0, -1.0])


class Affine:
    """Reads those of some quantities `(rows, count)` that are affine in the observations.

    Attributes:
        found: Which they are.
    """

    def __init__(self, obs: np.ndarray, values: np.ndarray) -> None:
        count = values.shape[1]
        self.found, self._column = np.zeros(count, bool), np.zeros(count, int)
        self._gain, self._shift = np.zeros((2, count))
        self._mixed, self._weights = np.zeros(0, int), np.zeros((obs.shape[1], 0))
        for entry in np.flatnonzero(np.ptp(values, 0) > 1e-12).tolist():
            self._read_from_one_column(obs, values[:, entry], entry)

    def __call__(self, obs: np.ndarray) -> np.ndarray:
        values = self._gain * obs[:, self._column] + self._shift
        values[:, self._mixed] += obs @ self._weights
        return values

    def mix_columns(self, obs: np.ndarray, values: np.ndarray, episode: np.ndarray) -> None:
        """Also read sums of columns, such as a goal from its offset or a cell from its plane."""
        entries = np.flatnonzero(~self.found & (np.ptp(values, 0) > 1e-12))
        if not len(entries) or obs.shape[1] > MAX_MIXED_COLUMNS or episode[-1] < 4:
            return
        # What is constant within an episode can be fitted by accident, but only in those seen.
        rows = np.flatnonzero(episode % 2 == 0)
        rows, wanted = rows[:: len(rows) // FITTING_ROWS + 1], values[:, entries]
        mean, spread, level = obs[rows].mean(0), obs[rows].std(0) + 1e-9, wanted[rows].mean(0)
        fit = np.linalg.lstsq((obs[rows] - mean) / spread, wanted[rows] - level, rcond=EXACT)[0]
        weights = fit / spread[:, None]
        shift = level - mean @ weights
        exact = np.abs(obs @ weights + shift - wanted).max(0) < EXACT * np.abs(wanted).max(0)
        self._mixed, self._weights = entries[exact], weights[:, exact]
        self.found[self._mixed], self._shift[self._mixed] = True, shift[exact]

    def _read_from_one_column(self, obs: np.ndarray, values: np.ndarray, entry: int) -> None:
        # The rows at which the quantity changes tell most, and there may be few of them.
        changes = np.flatnonzero(np.diff(values))
        changes = changes[:: len(changes) // 128 + 1]
        ours, theirs = np.diff(values)[changes], obs[changes + 1] - obs[changes]
        match = np.abs(ours @ theirs) / (
            np.linalg.norm(theirs, axis=0) * np.linalg.norm(ours) + 1e-30
        )
        match += (np.abs(obs[changes] - values[changes, None]) < EXACT).all(0)
        # Clipping blurs the match, so the best column may not be the right one.
        for column in np.argsort(-match, kind="stable")[:CANDIDATES]:
            if match[column] > 0.2 and (line := _line(obs[:, column], values, len(changes))):
                self.found[entry], self._column[entry] = True, column
                self._gain[entry], self._shift[entry] = line
                return


def _line(shown: np.ndarray, values: np.ndarray, changes: int) -> tuple[float, float] | None:
    """The gain and shift from `shown` to `values`, if there are any; `shown` may be clipped."""
    size = np.abs(values).max()
    if np.abs(shown - values).max() < EXACT * size:
        return 1.0, 0.0
    inside = (shown > shown.min()) & (shown < shown.max())
    if len(np.unique(shown[inside])) >= 8:
        shown, values = shown[inside], values[inside]
    elif changes < 8:  # Any two quantities that change once lie on a line.
        return None
    centred = shown - shown.mean()
    gain = centred @ values / (centred @ centred)
    shift = values.mean() - gain * shown.mean()
    if np.abs(gain * shown + shift - values).max() > EXACT * size:
        return None
    # Round off the fit's error where it can be, or it would bend a mirror about zero.
    return np.round(gain) if abs(abs(gain) - 1) < 1e-6 else gain, shift * (abs(shift) > 1e-6 * size)


class Reader:
    """Writes into states whatever observations show of them.

    It reads entries that are shown scaled, shifted or summed; angles from their sine and cosine, or
    wrapped; and a robot's tilt and velocity from gravity and velocity in its own frame.

    Attributes:
        shown: The entries of the state that it reads.
        verbatim: Whether the state is the observation itself.
    """

    def __init__(
        self,
        obs: np.ndarray,
        states: np.ndarray,
        episode: np.ndarray,
        floating_bases: list[FloatingBase],
    ) -> None:
        self.verbatim = np.array_equal(obs, states.astype(np.float32))
        self.shown = np.ones(states.shape[1], bool)
        self._bases: list[_BaseReader] = []
        if self.verbatim:
            return
        obs, states = obs.astype(float), np.where(np.isfinite(states).all(0), states, 0)
        self._plain = Affine(obs, states)
        self._plain.mix_columns(obs, states, episode)
        self.shown = self._plain.found.copy()
        self._angles = np.flatnonzero(~self.shown & (states % 1 != 0).any(0))
        angles, features = states[:, self._angles], _with_waves(obs) if len(self._angles) else obs
        self._sine, self._cosine = (Affine(features, wave(angles)) for wave in (np.sin, np.cos))
        self.shown[self._angles] = self._sine.found & self._cosine.found
        self._bases = [_BaseReader(obs, states, self.shown, each) for each in floating_bases]

    def __call__(self, obs: np.ndarray, states: np.ndarray) -> np.ndarray:
        """`states`, changed so as to show `obs`."""
        obs = obs.astype(float)
        if self.verbatim:
            return obs
        read = self._plain(obs)
        if self.shown[self._angles].any():
            features = _with_waves(obs)
            read[:, self._angles] = np.arctan2(self._sine(features), self._cosine(features))
        for base in self._bases:
            base.read(obs, states, read)
        return np.where(self.shown, read, states)

    def facing_forward(self, states: np.ndarray) -> np.ndarray:
        """The states with each heading that is hidden set to that of the body at rest.

        MuJoCo's friction is a pyramid along the world's axes, so it tells headings apart a little,
        and only along those axes is a robot's mirror exact.
        """
        states = states.copy()
        for base in self._bases:
            base.face_forward(states)
        return states

    def legible(self, obs: np.ndarray, states: np.ndarray, any_heading: bool = False) -> np.ndarray:
        """Which observations tell their own state.

        A clipped or wrapped one may not; nor, unless `any_heading`, one of a robot that has turned.
        """
        if self.verbatim:
            return np.ones(len(obs), bool)
        whole = self._plain.found.copy()
        whole[self._angles] = self._sine.found & self._cosine.found
        read = self(obs, states)
        told = np.isclose(read[:, whole], states[:, whole], 1e-4, 1e-4).all(1)
        forward = np.isclose(self(obs, self.facing_forward(states)), read, 0, TURNED, True).all(1)
        return told & (forward | any_heading)


def _with_waves(obs: np.ndarray) -> np.ndarray:
    """An angle that is shown wrapped has the sine and cosine of the true one."""
    return np.hstack([obs, np.sin(obs), np.cos(obs)]) if obs.shape[1] <= MAX_MIXED_COLUMNS else obs


class _BaseReader:
    """A free body whose heading is hidden. It marks in `shown` the entries that it reads."""

    def __init__(
        self, obs: np.ndarray, states: np.ndarray, shown: np.ndarray, base: FloatingBase
    ) -> None:
        from scipy.spatial.transform import Rotation  # Importing it takes a quarter of a second.

        self._rotation, (pose, velocity, self._rest) = Rotation, base
        self._pose, self._velocity = slice(pose, pose + 4), slice(velocity, velocity + 3)
        to_body = Rotation.from_quat(states[:, self._pose], scalar_first=True).inv()
        self._gravity = Affine(obs, to_body.apply(DOWN))
        self._own_velocity = Affine(obs, to_body.apply(states[:, self._velocity]))
        self._tilts = self._gravity.found.all() and not shown[self._pose].all()
        shown[self._pose] |= self._tilts
        self._moves = self._own_velocity.found.all() and shown[self._pose].all()
        shown[self._velocity] |= self._moves

    def face_forward(self, states: np.ndarray) -> None:
        if self._tilts:  # Reading then tilts it.
            states[:, self._pose] = self._rest

    def read(self, obs: np.ndarray, states: np.ndarray, read: np.ndarray) -> None:
        rotation = self._rotation
        if self._tilts:
            pose = rotation.from_quat(states[:, self._pose], scalar_first=True)
            old, new = pose.inv().apply(DOWN), self._gravity(obs)
            # The least turn that takes `new` to `old`, as a quaternion of any length.
            real = np.linalg.norm(new, axis=1) + (new * old).sum(1) + 1e-12
            tilt = rotation.from_quat(np.c_[np.cross(new, old), real])
            read[:, self._pose] = (pose * tilt).as_quat(scalar_first=True)
        if self._moves:
            pose = rotation.from_quat(read[:, self._pose] + 1e-12, scalar_first=True)
            read[:, self._velocity] = pose.apply(self._own_velocity(obs))
