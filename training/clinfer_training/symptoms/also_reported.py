"""Textbook symptoms that the public templates leave out. This table is model-labelled, and no
clinician has reviewed it. Training adds them to some simulated reports, but never to those that
are measured."""

import numpy as np

from clinfer.arrays import Array
from clinfer.tasks.symptoms.vocabulary import NAMES
from clinfer_training.symptoms.data import CLASSES

ALSO_REPORTED = {
    "aids": "weight_loss swollen_lymph_nodes fatigue sweating diarrhoea ulcers_on_tongue",
    "alcoholic_hepatitis": "yellowing_of_eyes loss_of_appetite mild_fever",
    "allergy": "runny_nose congestion redness_of_eyes itching",
    "arthritis": "joint_pain fatigue",
    "bronchial_asthma": "chest_pain",
    "cervical_spondylosis": "stiff_neck headache",
    "chicken_pox": "blister",
    "chronic_cholestasis": "dark_urine fatigue",
    "dengue": "bruising abdominal_pain",
    "diabetes": "continuous_feel_of_urine dehydration",
    "drug_reaction": "red_spots_over_body mild_fever puffy_face_and_eyes",
    "fungal_infection": "skin_peeling",
    "gastroenteritis": "nausea abdominal_pain mild_fever",
    "gerd": "indigestion throat_irritation nausea",
    "heart_attack": "nausea dizziness anxiety",
    "hepatitis_a": "fatigue malaise",
    "hepatitis_b": "nausea joint_pain mild_fever",
    "hepatitis_c": "receiving_blood_transfusion receiving_unsterile_injections",
    "hypertension": "blurred_and_distorted_vision",
    "hyperthyroidism": "palpitations anxiety enlarged_thyroid",
    "hypoglycemia": "dizziness altered_sensorium shivering fast_heart_rate",
    "hypothyroidism": "constipation muscle_weakness lack_of_concentration",
    "impetigo": "itching",
    "jaundice": "yellowing_of_eyes",
    "malaria": "fatigue malaise",
    "migraine": "nausea vomiting pain_behind_the_eyes",
    "osteoarthritis": "movement_stiffness",
    "paralysis_brain_hemorrhage": "slurred_speech weakness_in_limbs coma loss_of_balance",
    "paroxysmal_positional_vertigo": "dizziness",
    "peptic_ulcer_disease": "nausea acidity distention_of_abdomen stomach_bleeding",
    "psoriasis": "itching",
    "typhoid": "loss_of_appetite malaise red_spots_over_body",
    "urinary_tract_infection": "spotting_urination abdominal_pain",
    "varicose_veins": "itching painful_walking",
}


def also_reported() -> Array:
    """(classes, symptoms), boolean."""
    table = np.zeros((len(CLASSES), len(NAMES)), bool)
    for disease, symptoms in ALSO_REPORTED.items():
        table[CLASSES.index(disease), [NAMES.index(name) for name in symptoms.split()]] = True
    return table
