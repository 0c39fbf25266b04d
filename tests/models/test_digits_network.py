import nengo
import numpy as np

from isocortex.files.datasets import load_sample_digits
from isocortex.models.convnet.backprop import forward
from isocortex.models.convnet.layers import load_layers
from isocortex.models.digits.network import PRESENTATION, DigitNetwork
from isocortex.models.digits.preparation import prepare_arrays
from isocortex.models.digits.weights import SHIPPED_WEIGHTS


def test_spikes_on_the_reference_simulator_follow_the_trained_rates():
    layers, image = load_layers(SHIPPED_WEIGHTS), prepare_arrays(load_sample_digits(4)[0])[3] / 255
    network = DigitNetwork(layers, image)
    assert all(ensemble.neuron_type.spiking for ensemble in network.all_ensembles)
    with nengo.Simulator(network, progress_bar=False) as simulator:
        simulator.run(PRESENTATION)
    scores = simulator.data[network.scores][-1]
    assert scores.argmax() == 3
    assert np.corrcoef(scores, forward(layers, image[np.newaxis])[1][-1][0])[0, 1] > 0.95
