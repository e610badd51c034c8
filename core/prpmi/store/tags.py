"""The names under which classes are stored. A tag never changes, wherever its class moves.

Loading builds nothing but the classes that are listed here.
"""

from typing import Any

from prpmi.pipeline.model import ColumnModel, Ensemble

CLASSES = {
    "prpmi.choose.equations.equation:Equation": "constraints.equation:Equation",
    "prpmi.choose.equations.rulebook:Rulebook": "constraints.rulebook:Rulebook",
    "prpmi.propose.denoiser.boosting:Forest": "methods.boosting:Forest",
    "prpmi.propose.denoiser.features:Classes": "methods.features:Classes",
    "prpmi.propose.denoiser.features:Layout": "methods.features:FeatureSpec",
    "prpmi.propose.denoiser.targets:Target": "methods.features:Target",
    "prpmi.propose.denoiser.features:Words": "methods.features:Words",
    "prpmi.propose.fields.reading:Reading": "methods.fields:FieldMapping",
    "prpmi.propose.fields.proposer:Witness": "methods.fields:FieldModel",
    "prpmi.propose.fields.proposer:FieldProposer": "methods.fields:FieldPredictor",
    "prpmi.propose.fields.spelling:Spelling": "methods.fields:Spelling",
    "prpmi.propose.kernel.naming:Naming": "methods.kernel.label_embeddings:LabelEmbeddingClassifier",
    "prpmi.propose.kernel.proposer:KernelProposer": "methods.kernel.model:KernelPredictor",
    "prpmi.propose.kernel.ridge:Anchors": "methods.kernel.ridge:KernelRows",
    "prpmi.propose.kernel.tuning:Tuning": "methods.kernel.ridge:KernelParameters",
    "prpmi.propose.kernel.embeddings:Embedder": "methods.kernel.views:Embedder",
    "prpmi.propose.kernel.views:MeaningView": "methods.kernel.views:EmbeddingView",
    "prpmi.propose.kernel.views:NumberView": "methods.kernel.views:NumberView",
    "prpmi.propose.kernel.views:TermView": "methods.kernel.views:TermView",
    "prpmi.propose.language.model:Design": "methods.language.sequences:Architecture",
    "prpmi.propose.language.model:LanguageModel": "methods.language.method:LanguageModel",
    "prpmi.propose.language.model:LanguageProposer": "methods.language.method:LanguagePredictor",
    "prpmi.propose.language.task:Task": "methods.language.sequences:Task",
    "prpmi.propose.denoiser.linear:Linear": "methods.linear:Linear",
    "prpmi.propose.lookup:Commonest": "methods.lookup:Commonest",
    "prpmi.propose.lookup:Lookup": "methods.lookup:Lookup",
    "prpmi.propose.denoiser.coding:Coding": "methods.network.coding:FeatureEncoder",
    "prpmi.propose.denoiser.network:Network": "methods.network.model:Network",
    "prpmi.propose.denoiser.network:NetworkColumn": "methods.network.model:NetworkColumn",
    "prpmi.propose.denoiser.mlp:Mlp": "methods.network.mlp:Mlp",
    "prpmi.propose.denoiser.neighbours:Memory": "methods.network.neighbours:Memory",
    "prpmi.propose.denoiser.neighbours:Neighbours": "methods.network.neighbours:Neighbours",
    "prpmi.choose.one_pass:OnePass": "methods.network.model:OnePass",
    "prpmi.propose.series.nearest:Nearest": "methods.series.categories:NeighbourClassifier",
    "prpmi.propose.series.companions:Cell": "methods.series.history:CellCovariate",
    "prpmi.propose.series.companions:Companions": "methods.series.history:Covariates",
    "prpmi.propose.series.history:History": "methods.series.history:History",
    "prpmi.propose.series.companions:Wave": "methods.series.history:SeasonalCovariate",
    "prpmi.propose.series.peers:Peers": "methods.series.method:GroupPredictor",
    "prpmi.propose.series.interpolation:Interpolation": "methods.series.numbers:Interpolation",
    "prpmi.propose.series.regression:RobustLine": "methods.series.numbers:RobustRegression",
    "prpmi.propose.series.regression:Spread": "methods.series.numbers:ScaleModel",
    "prpmi.propose.spans.boundaries:Boundaries": "methods.spans.cues:BoundaryScorer",
    "prpmi.propose.spans.lexicon:Lexicon": "methods.spans.cues:Lexicon",
    "prpmi.propose.spans.boundaries:Lifts": "methods.spans.cues:LiftTable",
    "prpmi.propose.spans.ranker:Ranker": "methods.spans.model:Ranker",
    "prpmi.propose.spans.proposer:SpanProposer": "methods.spans.model:SpanPredictor",
    "prpmi.propose.spans.shortlist:Finder": "methods.spans.shortlist:Shortlister",
    "prpmi.propose.denoiser.trees:Trees": "methods.trees:Trees",
    "column model": "pipeline.model:ColumnModel",
    "ensemble": "pipeline.model:Ensemble",
    "plugin predictor": "methods.adapters:PluginPredictor",
    "prpmi.pipeline.model:ColumnModel": "store.tags:_flat_column_model",
    "prpmi.pipeline.model:Sieve": "pipeline.model:EvidenceFilter",
    "prpmi.pipeline.model:Model": "pipeline.model:Model",
    "prpmi.pipeline.model:Sparse": "store.tags:_sparse",
    "prpmi.gaps.guards:Guards": "profile.missingness.guards:Guards",
    "prpmi.gaps.rules:AllEmpty": "profile.missingness.rules:AllEmpty",
    "prpmi.gaps.rules:Between": "profile.missingness.rules:Between",
    "prpmi.gaps.rules:NoneOf": "profile.missingness.rules:NoneOf",
    "prpmi.gaps.rules:OneOf": "profile.missingness.rules:OneOf",
    "prpmi.gaps.rules:Rule": "profile.missingness.rules:Rule",
    "prpmi.gaps.rules:Ground": "profile.missingness.rules:RuleKind",
    "prpmi.profile.rows:Rows": "profile.schema:Rows",
    "prpmi.profile.schema:Schema": "profile.schema:Schema",
    "prpmi.gaps.timeline:Timeline": "profile.timeline:Timeline",
    "prpmi.retrieve.queries:QueryPlan": "retrieve.queries:QueryPlan",
    "prpmi.retrieve.queries:Recipe": "retrieve.queries:Recipe",
    "prpmi.retrieve.relevance.cheap:WordJudge": "retrieve.relevance.cheap:OverlapClassifier",
    "prpmi.retrieve.relevance.cross_encoder:CrossEncoder": "retrieve.relevance.cross_encoder:CrossEncoder",
    "prpmi.retrieve.relevance.overlap:Overlap": "retrieve.relevance.overlap:OverlapFeatures",
    "prpmi.retrieve.relevance.learning:Scorer": "retrieve.relevance.scorer:Scorer",
    "prpmi.propose.language.settings:ModelSettings": "settings:ModelSettings",
    "prpmi.settings:Settings": "settings:Settings",
    "prpmi.choose.blend:Blend": "stacking.blend:Blend",
    "prpmi.choose.records:Grades": "stacking.choices:CVScores",
    "prpmi.choose.plain:PlainChooser": "stacking.choices:PassThrough",
    "prpmi.choose.values:ValueChooser": "stacking.classes:ClassStacker",
    "prpmi.choose.values:Round": "stacking.classes:Round",
    "prpmi.choose.numbers:NumberChooser": "stacking.numbers:NumberStacker",
    "prpmi.choose.stated:Stated": "stacking.numbers:Stated",
    "prpmi.choose.sampling:Sampler": "stacking.sampling:Sampler",
    "prpmi.choose.sampling:Design": "stacking.sampling:SamplerFeatures",
    "prpmi.choose.stack:Regime": "stacking.uncertainty:Regime",
    "prpmi.choose.stack:Stack": "stacking.uncertainty:Stack",
    "prpmi.choose.uncertainty:Uncertainty": "stacking.uncertainty:Uncertainty",
    "prpmi.propose.inputs:Input": "types:Input",
    "prpmi.profile.casing:Case": "values.casing:Case",
    "prpmi.profile.column:Column": "values.column:Column",
    "prpmi.profile.vocabulary:Vocabulary": "values.column:Vocabulary",
    "prpmi.profile.dates:DateNotation": "values.dates:DateNotation",
    "prpmi.profile.forms:Form": "values.forms:Form",
    "prpmi.profile.kinds:Kind": "values.kinds:Kind",
    "prpmi.profile.numbers:NumberNotation": "values.numbers:NumberNotation",
    "prpmi.choose.scale:Scale": "values.scale:Scale",
}
"""The class behind each tag, as a path inside the package, or the function that upgrades it."""

RENAMED_FIELDS = {
    "prpmi.retrieve.relevance.learning:Scorer": {"judges": "classifiers"},
    "prpmi.retrieve.relevance.cheap:WordJudge": {"unsaid": "unstated_weight"},
    "prpmi.gaps.rules:Rule": {"ground": "kind"},
    "prpmi.propose.language.model:LanguageModel": {"design": "architecture"},
    "prpmi.propose.fields.proposer:Witness": {"reading": "mapping"},
    "prpmi.propose.kernel.proposer:KernelProposer": {"anchors": "support", "tuning": "parameters"},
    "prpmi.propose.kernel.views:TermView": {"rarity": "idf"},
    "prpmi.propose.kernel.tuning:Tuning": {"curve": "quadratic", "sharpness": "logit_scale"},
    "prpmi.propose.series.interpolation:Interpolation": {"bend": "linear"},
    "prpmi.propose.spans.proposer:SpanProposer": {"finder": "shortlister"},
    "prpmi.choose.stated:Stated": {"chooser": "stacker"},
    "prpmi.choose.values:Round": {"proposers": "predictors"},
    "prpmi.pipeline.model:Model": {"sieve": "evidence_filter"},
    "prpmi.propose.denoiser.neighbours:Neighbours": {"reliance": "importances"},
    "prpmi.propose.fields.proposer:FieldProposer": {"witnesses": "models"},
    "prpmi.propose.series.history:History": {"companions": "covariates"},
}
"""The present names of the fields that format version 1 stored under others."""


def _flat_column_model(
    proposers: Any, chooser: Any, grades: Any, reliance: Any, sampler: Any, **rest: Any
) -> ColumnModel:
    """Version 1 nested whole column models where there are now ensembles."""
    quick, twin, (needs, sparse) = (
        rest.pop("quick"),
        rest.pop("twin"),
        rest.pop("sparse") or ({}, None),
    )
    return ColumnModel(
        Ensemble(proposers, chooser, sampler),
        grades,
        reliance,
        cheap=quick and quick.ensemble,
        partnered=twin and twin.ensemble,
        needs=needs,
        fallback=sparse and sparse.ensemble,
        **rest,
    )


def _sparse(needs: Any, model: Any) -> tuple[Any, Any]:
    return needs, model
