"""The same work in batched PyTorch, written as an experienced user would: the yardstick."""

import torch
from torch import Tensor, nn


def rates(f: Tensor, clusters: Tensor, link: str, snr: float, gap: float) -> Tensor:
    """Gathers each cluster's rows, and makes one batched solve."""
    draws, users = len(f), f.shape[-1]
    rows = (f * snr**0.5)[torch.arange(draws)[:, None, None], clusters].flatten(2, 3)
    own = rows.diagonal(dim1=1, dim2=3).mT
    beams = torch.linalg.solve(rows @ rows.mH + torch.eye(rows.shape[2]), own[..., None])
    beams = beams / torch.linalg.vector_norm(beams, dim=2, keepdim=True)
    gains = (beams.mH @ rows)[:, :, 0]
    received = (gains * gains.conj()).real
    interference = (received * (1 - torch.eye(users))).sum(2 if link == "uplink" else 1)
    return torch.log2(1 + received.diagonal(dim1=1, dim2=2) / (interference + 1) / gap)


def rate_and_gradient(f: Tensor, *args: object) -> tuple[Tensor, Tensor]:
    f = f.detach().requires_grad_()
    total = rates(f, *args).sum()
    return total.detach(), torch.autograd.grad(total, f)[0]


def evd(h: Tensor) -> Tensor:
    return torch.linalg.eigh(h @ h.mH)[1]


class PaperTraining(nn.Module):
    """The paper's networks in the real field, trained end to end with Adam."""

    def __init__(self, antennas: int, users: int, dims: int) -> None:
        super().__init__()
        size, self.dims = dims * antennas, dims
        layers = nn.Linear(antennas * users, 2048), nn.Tanh(), nn.Linear(2048, 512), nn.Tanh()
        self.initial = nn.Sequential(*layers, nn.Linear(512, size))
        self.cell = nn.GRUCell(size, 2 * size)
        self.head = nn.Sequential(
            nn.Linear(2 * size, 2 * size), nn.ReLU(), nn.Linear(2 * size, size)
        )
        self.optimiser = torch.optim.Adam(self.parameters(), 1e-4, fused=True)

    def step(
        self, h: Tensor, gain: Tensor, clusters: Tensor, link: str, gap: float, rounds: int
    ) -> None:
        """`h` is in units of the noise. Each round's one backward pass serves both its uses."""
        order = gain.argsort(-1, descending=True)[:, :, None].expand_as(h)
        w = self.initial(h.gather(-1, order).flatten(2) / 4.5).unflatten(-1, (self.dims, -1))
        memory, surrogate = None, torch.zeros(())
        for done in range(rounds + 1):
            w = torch.linalg.qr(w.mT)[0].mT
            f = w @ h
            gradient = rate_and_gradient(f, clusters, link, 1.0, gap)[1]
            surrogate = surrogate - (f * gradient).sum()
            if done < rounds:
                direction = nn.functional.normalize((gradient @ h.mT).flatten(2).flatten(0, 1))
                memory = self.cell(direction, memory)
                w = w + self.head(memory).view_as(w)
        self.optimiser.zero_grad()
        surrogate.backward()
        nn.utils.clip_grad_norm_(self.parameters(), 1.0)
        self.optimiser.step()
