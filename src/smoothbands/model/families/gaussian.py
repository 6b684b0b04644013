"""Normal noise, whose likelihood the solvers give exactly."""

from smoothbands.model.families.base import Family


class Gaussian(Family):
    name = "gaussian"
