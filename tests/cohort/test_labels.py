import numpy as np
import pytest

from fdnn_neuro import FDNNClassifier, FDNNDecoder


@pytest.fixture
def labelled(load):
    def load_labels(labels, column="label", **options):
        files = [f"{number}.nii" for number in range(len(labels))]
        return load({"image": files, column: labels}, files, label=column, **options)

    return load_labels


@pytest.mark.parametrize(
    "classes",
    [
        ("Nondemented", "Demented"),
        ("non-demented", "demented"),
        ("A-", "A+"),
        ("Aβ−", "Aβ+"),
        ("A-T-", "A+T+"),
        ("amyloid-negative", "amyloid-positive"),
        ("tau neg", "tau pos"),
        ("Controls", "Cases"),
        ("Healthy controls", "FTD"),
        ("normal", "abnormal"),
        ("non-AD", "AD"),
        ("NL", "Dementia"),
        ("MCI", "Alzheimer's disease"),
        ("MCInc", "MCIc"),
        ("mild", "severe"),
        ("no", "yes"),
        ("0", "1"),
        ("-1", "1"),
    ],
)
def test_the_healthier_class_comes_first_in_any_row_order(labelled, classes):
    assert labelled(classes).classes == labelled(classes[::-1]).classes == classes


@pytest.mark.parametrize(
    ("labels", "column"),
    [
        (("a", "b"), "label"),
        (("1", "2"), "label"),
        (("gesund", "dement"), "label"),
        (("A+T-", "A-T+"), "label"),
        (("CN", "HC"), "label"),
        (("MCI", "FTD"), "label"),
        (("non-patients", "other"), "label"),
        (("0", "1"), "is_control"),
        (("no", "yes"), "IsHealthy"),
        (("0", "1"), "amyloid_negative"),
        (("Severe AD", "AD"), "label"),
    ],
)
def test_an_order_that_is_not_known_is_asked_for(labelled, labels, column):
    with pytest.raises(ValueError, match=r"which is positive.*--classes NEGATIVE POSITIVE"):
        labelled(labels, column)
    assert labelled(labels, column, classes=labels[::-1]).classes == labels[::-1]


def test_a_model_names_no_positive_class_by_the_alphabet(cohort):
    for well, ill, is_known in (("Nondemented", "Demented", True), ("b", "a", False)):
        labels = np.where(cohort.labels == "AD", ill, well)
        table = FDNNDecoder(view="z=34").fit(cohort.imgs, labels).assess(cohort.imgs).dropna()
        assert set(table["predicted"]) == {well, ill}
        assert (table["probability_of"] == (ill if is_known else table["predicted"])).all()


@pytest.mark.parametrize(
    "slip", ["ECMI", "MECI", "EMC", "EMCl", "EMCII", "E-MCI", "E MCI", "DA", "AD?"]
)
def test_a_slip_of_a_class_name_is_refused(labelled, slip):
    with pytest.raises(ValueError, match=r"in rows 4, 5 looks like a slip for '(EMCI|AD)'"):
        labelled(["EMCI", "AD", slip, slip])


@pytest.mark.parametrize(
    ("classes", "others"),
    [
        (("EMCI", "AD"), ["MCI", "LMCI", "SMC", "PD", "ADD", "aMCI", "CN"]),
        (("MCInc", "MCIc"), ["MCI"]),
        (("svPPA", "typical"), ["lvPPA", "atypical"]),
        (("A-T-", "A+T+"), ["A+T-", "A-T+"]),
        (("Stage1", "Stage2"), ["Stage3", "Stage11"]),
        (("Stage I", "Stage II"), ["Stage III"]),
        (("PDMCI", "PD"), ["PDD", *["PDNCI"] * 4]),
        (("group A", "group B"), ["group C"]),
        (("12", "1"), ["21", "11"]),
    ],
)
def test_other_classes_with_similar_names_are_only_left_out(labelled, classes, others):
    assert len(labelled([*classes, *others], classes=classes).left_out) == len(others)


def test_scores_are_refused_as_labels_with_a_way_to_cut_them(labelled, cohort):
    scores = 21 + np.arange(40) % 10
    with pytest.raises(ValueError, match=r"measurements.*pandas\.cut"):
        labelled(scores, "MMSE")
    for labels in (scores, scores.astype(str), scores / 2, scores % 3 / 2):
        with pytest.raises(ValueError, match=r"measurements.*pandas\.cut"):
            FDNNDecoder().fit(cohort.imgs, labels)
    curves = np.random.default_rng(0).normal(size=(36, 8))
    assert len(FDNNClassifier(n_steps=2).fit(curves, np.arange(36) % 6).classes_) == 6
