"""Circuits that are ready to use. Light is in trolands."""

from isocortex.checks import number
from isocortex.models.retina.blocks import blur, clip, compartment, lowpass, rectify, spikes
from isocortex.models.retina.signals import Feedback, Light, Signal

# Light that the retina cannot tell from its own noise. Weber's law holds well above it.
DARK_LIGHT = 0.1
HIGHEST_RATE = 400.0


def standard(
    centre: float = 0.1,
    surround: float = 0.6,
    balance: float = 0.9,
    gain: float = 300.0,
    resting_rate: float = 10.0,
    noise: float = 0.2,
    light: Signal | None = None,
) -> dict[str, Signal]:
    """ON and OFF ganglion cells with a centre and a surround, which adapt to mean light and to contrast.

    `centre` and `surround` are Gaussian widths in degrees, or maps of them, and `balance` is the surround's weight.
    `gain` is in Hz for each unit of the bipolar potential.
    """
    caught = lowpass(Light() if light is None else light, 15.0, order=2)
    # Gain falls quickly with the light all around, and slowly with each cone's own, which leaves afterimages.
    level = 0.5 * lowpass(rectify(blur(caught, 2.0)), 150.0) + 0.5 * lowpass(caught, 4000.0) + DARK_LIGHT
    cones = caught / (caught + level) - 0.5
    horizontal = lowpass(blur(cones, surround), 10.0)
    amacrine = Feedback()
    drive = 20 * (blur(cones, centre) - number("balance", balance, 0, 2) * horizontal)
    bipolar = compartment(drive, [(1 + amacrine, 0)], capacitance=20.0)
    energy = blur(bipolar**2, 0.6)
    amacrine.follow(4 * lowpass(energy, 15.0) + 6 * lowpass(energy, 3000.0))
    on, off = (spikes(clip(resting_rate + sign * gain * bipolar, 0, HIGHEST_RATE), noise) for sign in (1, -1))
    stages = {"level": level, "cones": cones, "horizontal": horizontal, "bipolar": bipolar, "amacrine": amacrine}
    return stages | {"on": on, "off": off}


def primate_cones() -> dict[str, Signal]:
    """Van Hateren's (2005) cone, in mV, with feedback from calcium and from horizontal cells. It wants dt ≤ 0.2 ms."""
    hydrolysis = 0.0028 + 0.000163 * lowpass(lowpass(Light(), 0.49), 16.8)
    calcium, conductance, horizontal = Feedback(10.0), Feedback(1.0), Feedback()
    messenger = compartment((1 + 0.0908 * calcium) ** -4, [(hydrolysis, 0)])
    calcium.follow(lowpass(messenger, 2.89))
    cones = lowpass(messenger / conductance, 4.0)
    conductance.follow(lowpass((0.0709 * cones) ** 0.678, 56.9))
    released = cones - horizontal
    horizontal.follow(lowpass(lowpass(lowpass(0.5 * released, 4.0), 4.0), 20.0))
    return {"cones": cones, "horizontal": horizontal, "bipolar": released}


def cat_x_cells(white: float = 100.0) -> dict[str, Signal]:
    """A centre and a surround, then contrast gain control by a shunt. Its light is in shares of `white`."""
    centre = lowpass(blur(Light() / number("white", white, 0, above=True), 0.15), 10.0)
    horizontal = lowpass(blur(centre, 0.8), 5.0)
    amacrine = Feedback(5.0)
    # Conductances are in Hz, so a capacitance of 1,000 gives times in ms.
    bipolar = compartment(10 * (centre - 0.9 * horizontal), [(amacrine, 0)], capacitance=1000.0)
    amacrine.follow(lowpass(blur(5 + 50 * bipolar**2, 1.0), 5.0))
    on, off = (spikes(37 + 150 * rectify(sign * bipolar)) for sign in (1, -1))
    return {"cones": centre, "horizontal": horizontal, "bipolar": bipolar, "amacrine": amacrine, "on": on, "off": off}
