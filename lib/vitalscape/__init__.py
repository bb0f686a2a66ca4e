"""Which ICU measurements predict an outcome, and the loss landscapes behind the fits."""

# Each name is imported on first use, so `import vitalscape` waits for none of numba, pandas or scikit-learn.
lazy from vitalscape.cohort.charting import corrections, coverage, histograms, row_balance
lazy from vitalscape.cohort.cohort import Cohort
lazy from vitalscape.cohort.description import flow, outcome_counts, sites, table_one
lazy from vitalscape.cohort.loading import load
lazy from vitalscape.errors import VitalscapeError
lazy from vitalscape.fitting.minimizer import minimize
lazy from vitalscape.fitting.network import Network
lazy from vitalscape.fitting.quadratic import Quadratic
lazy from vitalscape.landscape.database import from_pathsample, open_landscape
lazy from vitalscape.landscape.search.exploration import connect, explore
lazy from vitalscape.landscape.search.hopping import basin_hop
lazy from vitalscape.plot.cohorts import plot_coverage, plot_flow, plot_histograms
lazy from vitalscape.plot.deterioration import plot_lead_time
lazy from vitalscape.plot.disconnectivity import plot_disconnectivity
lazy from vitalscape.plot.evaluation import (
    plot_calibration,
    plot_distributions,
    plot_models,
    plot_net_benefit,
    plot_precision_recall,
    plot_roc,
)
lazy from vitalscape.plot.landscapes import (
    plot_averaging,
    plot_discovery,
    plot_frustration,
    plot_heat_capacity,
    plot_landscapes,
    plot_minima,
    plot_pathway,
)
lazy from vitalscape.plot.risk import plot_disagreement, plot_effects, plot_risk, plot_selection
lazy from vitalscape.plot.surveys import (
    plot_agreement,
    plot_flattery,
    plot_membership,
    plot_odds_ratios,
    plot_pairs,
    plot_ranking,
    plot_sizes,
    plot_spread,
    plot_windows,
)
lazy from vitalscape.plot.validation import plot_case_mix, plot_sites
lazy from vitalscape.privacy import exact_counts
lazy from vitalscape.study.campaign.everything import against_everything
lazy from vitalscape.study.campaign.findings import (
    agreement,
    best_by_size,
    both_models,
    membership,
    network_lead,
    recency,
    rivals,
    stability,
)
lazy from vitalscape.study.campaign.stages import Campaign
lazy from vitalscape.study.estimators import NetworkClassifier, QuadraticClassifier
lazy from vitalscape.study.evaluation.baselines import baseline_risks
lazy from vitalscape.study.evaluation.evaluation import Evaluation
lazy from vitalscape.study.evaluation.validation import Validation
lazy from vitalscape.study.features import prepare
lazy from vitalscape.study.landscapes import (
    average_minima,
    compare_landscapes,
    map_landscape,
    map_networks,
    prepare_panel,
    score_minima,
)
lazy from vitalscape.study.odds import odds_ratios
lazy from vitalscape.study.risk.cross_validation import cross_validate
lazy from vitalscape.study.risk.model import RiskModel
lazy from vitalscape.study.risk.selection import backward_selection
lazy from vitalscape.study.settings import preset
lazy from vitalscape.study.surveys import compare_fits, survey

__all__ = [name for name in dir() if not name.startswith("_")]
