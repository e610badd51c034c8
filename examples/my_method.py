import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from prpmi import Method, Plugin, hookimpl


class ExtraTrees(Method):
    def fit(self, X, y):
        kind = ExtraTreesRegressor if y.dtype == float else ExtraTreesClassifier
        self.columns = pd.get_dummies(X).columns
        self.model = kind(50, random_state=0).fit(pd.get_dummies(X), y)

    def predict(self, X):
        X = pd.get_dummies(X).reindex(columns=self.columns, fill_value=False)
        if hasattr(self.model, "classes_"):
            return pd.DataFrame(self.model.predict_proba(X), columns=self.model.classes_)
        return self.model.predict(X)


@hookimpl
def prpmi_methods():
    yield Plugin("extra-trees", lambda settings: ExtraTrees())
