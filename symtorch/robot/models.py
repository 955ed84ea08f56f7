"""Reading a robot's model from an MJCF or URDF file."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from xml.etree import ElementTree
from xml.parsers import expat

import mujoco

from symtorch.robot.urdf import urdf_spec

MAX_FILE_BYTES = 2**24
COMMENT = re.compile(rb"<!--.*?(?:-->|$)", re.DOTALL)
FilePath = str | PathLike[str]


def load_spec(path: FilePath) -> mujoco.MjSpec:
    """An MJCF as it is, or a URDF without its meshes and with its mimic joints as equalities.

    Raises:
        ValueError: The file is missing, too large, or no model that MuJoCo can read.
    """
    with _naming(path):
        return _spec(_parse(Path(path)), Path(path))


def load_model(path: FilePath) -> mujoco.MjModel:
    """The model whose mirrors `find_mirrors` finds.

    It has no textures, and only those meshes that give a body its inertia. The base of a URDF
    floats, unless it is fixed to a link named `world`.
    """
    with _naming(path):
        spec = _spec(root := _parse(Path(path)), Path(path))
        if root.tag == "robot" and root.find("link[@name='world']") is None:
            spec.worldbody.first_body().add_freejoint()
        _drop_looks(spec)
        return spec.compile()


def _spec(root: ElementTree.Element, path: Path) -> mujoco.MjSpec:
    if root.tag == "robot":
        return urdf_spec(root)
    if root.tag != "mujoco":
        raise ValueError(f"it begins with <{root.tag:.40}>, not MJCF's <mujoco> or URDF's <robot>")
    if path.suffix == ".xml" and b"\0" not in path.read_bytes():
        return mujoco.MjSpec.from_file(str(path))
    # MuJoCo opens no other suffix, and no UTF-16.
    spec = mujoco.MjSpec.from_string(ElementTree.tostring(root, encoding="unicode"))
    spec.modelfiledir = f"{path.absolute().parent}/"
    return spec


@contextmanager
def _naming(path: FilePath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        cause = " ".join(str(error).removeprefix("Error: ").split())
        raise ValueError(f"cannot read {path}: {cause}") from None


def _parse(path: Path) -> ElementTree.Element:
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    # MuJoCo and ROS accept rules of dashes in comments, and prefixes that were never declared.
    content = COMMENT.sub(lambda comment: b"\n" * comment[0].count(b"\n"), content)
    parser, tree = expat.ParserCreate(), ElementTree.TreeBuilder()
    parser.StartElementHandler, parser.EndElementHandler = tree.start, tree.end
    try:
        parser.Parse(content.lstrip(), True)
    except (expat.ExpatError, LookupError) as error:
        raise ValueError(f"MJCF and URDF are XML, and this is not: {error}") from None
    return tree.close()


def _drop_looks(spec: mujoco.MjSpec) -> None:
    """Meshes take most of the time of compiling, and are often not beside the file."""
    always = spec.compiler.inertiafromgeom == mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_TRUE
    for body in spec.bodies:
        given = body.name == "world" or (body.explicitinertial and not always)
        for geom in body.geoms:
            weightless = given or geom.mass == 0 or (geom.density == 0 and not geom.mass > 0)
            if weightless and geom.type == mujoco.mjtGeom.mjGEOM_MESH:
                # Sensors and contact pairs may name the geom, so a point stays in its place.
                geom.type, geom.meshname, geom.size = mujoco.mjtGeom.mjGEOM_SPHERE, "", [1e-6] * 3
                geom.contype = geom.conaffinity = 0
    needed = {each.meshname for each in (*spec.geoms, *spec.sites) if hasattr(each, "meshname")}
    for material in spec.materials:
        material.textures = [""] * len(material.textures)
    unused = [mesh for mesh in spec.meshes if (mesh.name or Path(mesh.file).stem) not in needed]
    for each in (*unused, *spec.textures, *spec.skins):
        spec.delete(each)
