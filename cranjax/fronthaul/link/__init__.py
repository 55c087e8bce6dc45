"""From effective channels to rates: quantisers, power rules, utilities and scoring."""
