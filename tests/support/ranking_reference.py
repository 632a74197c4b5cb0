"""The guided search's ranking, computed afresh for each move from the whole list of answers."""

import itertools

import numpy as np


class ReferenceRanking:
    def __init__(self, image, weights):
        self.image, self.w = image / 255, weights
        self.height, self.width, self.channels = image.shape
        self.first, self.latest = {}, {}

    def moves(self):
        corners = list(itertools.product((0, 255), repeat=self.channels))
        every = [(*pixel, *corner) for pixel in np.ndindex(self.height, self.width) for corner in corners]
        return [move for move in every if (self.image[move[:2]] * 255 != move[2:]).any()]

    def distance(self, move):
        squared = np.mean((np.array(move[2:]) / 255 - self.image[move[:2]]) ** 2)
        return np.sqrt(squared + 0.01) + self.w["curvature"] * squared

    def prior(self, move):
        row, column = move[:2]
        padded = np.pad(self.image, ((1, 1), (1, 1), (0, 0)), mode="edge")
        around = padded[[row, row + 2, row + 1, row + 1], [column + 1, column + 1, column, column + 2]].mean(axis=0)
        off_centre = ((2 * row + 1) / self.height - 1) ** 2 + ((2 * column + 1) / self.width - 1) ** 2
        contrast = np.abs(self.image[row, column] - around).mean()
        return (1 + self.w["contrast"] * contrast) / (1 + self.w["centre"] * off_centre)

    def observe(self, move, gain, effect):
        self.first.setdefault(move, (gain / self.distance(move), effect / self.distance(move) / self.prior(move)))
        self.latest[move] = gain

    def gain_and_bonus(self, move):
        w, depth = self.w, max(1, int(np.ceil(np.log2(max(self.height, self.width)))) - 1)
        answered = np.array(list(self.first)).reshape(-1, len(move))
        gains, effects = np.array(list(self.first.values())).reshape(-1, 2).T
        apart = (answered[:, 2:] != move[2:]).sum(axis=1) * 3 // self.channels
        overall = effects.mean() if effects.any() else 1
        gain, effect, novelty = 0, overall, 0

        def shrunk(weights, kind, gain_prior, effect_prior):
            likeness = np.array([1, w[f"{kind}_near"], w[f"{kind}_far"], w[f"{kind}_opposite"]])[apart]
            return (
                (weights @ (gains * likeness) + gain_prior * gain) / (weights.sum() + gain_prior),
                (weights @ effects + effect_prior * effect) / (weights.sum() + effect_prior),
            )

        for level in reversed(range(depth)):
            offsets = (answered[:, :2] + 0.5) / 2**level - (np.array(move[:2]) >> level) - 0.5
            weights = ((1 - offsets**2 / 2.25).clip(min=0) ** 2).prod(axis=1)
            effect_prior = np.geomspace(w["effect_fine"], w["effect_coarse"], depth)[level]
            gain, effect = shrunk(weights, "around", w["gain_fine"] * w["gain_growth"] ** level, effect_prior)
            novelty += np.geomspace(w["novelty_fine"], w["novelty_coarse"], depth)[level] / (1 + weights.sum())
        gain, effect = shrunk(1.0 * (answered[:, :2] == move[:2]).all(axis=1), "own", w["gain_own"], w["effect_own"])
        effect = (effect + 0.01 * overall) * self.prior(move) * self.distance(move)
        if move in self.latest:
            return w["retry"] * self.latest[move], w["retry_optimism"] * effect
        return gain * self.distance(move), (w["optimism"] + novelty) * effect

    def regrets(self, picks, open_moves):
        """How far each pick's priority falls short of the best at its turn."""
        parts = {move: self.gain_and_bonus(move) for move in open_moves}
        sharpness = (len(self.first) + len(picks)) / (self.w["spacing"] * self.height * self.width)
        shades, regrets = np.ones((self.height, self.width)), []
        rows, columns = np.indices(shades.shape)
        for pick in picks:
            # A pixel is stood for by its best corner before shading.
            standing = {move[:2]: move for move in sorted(parts, key=lambda move: sum(parts[move]))}
            priorities = {move: gain + bonus * shades[move[:2]] for move, (gain, bonus) in parts.items()}
            regrets.append(max(priorities[move] for move in standing.values()) - priorities[pick])
            del parts[pick]
            shades *= 1 - self.w["shade"] / (1 + sharpness * ((rows - pick[0]) ** 2 + (columns - pick[1]) ** 2)) ** 2
        return regrets
