# TensorFlow's census wide-and-deep tutorial. docs/guides/migration.md explains it.
#
#   lockstep train train.csv --eval test.csv --config examples/census/job.yaml --model-dir census
label: income
compat: tensorflow
hidden_units: [100, 75, 50, 25]
learning_rate: 0.05
linear_learning_rate: 0.2
epochs: 5

linear_columns:
  - &education
    type: vocabulary
    key: education
    vocabulary: [Bachelors, HS-grad, 11th, Masters, 9th, Some-college, Assoc-acdm, Assoc-voc,
                 7th-8th, Doctorate, Prof-school, 5th-6th, 10th, 1st-4th, Preschool, 12th]
  - &marital_status
    type: vocabulary
    key: marital_status
    vocabulary: [Married-civ-spouse, Divorced, Married-spouse-absent, Never-married, Separated,
                 Married-AF-spouse, Widowed]
  - &relationship
    type: vocabulary
    key: relationship
    vocabulary: [Husband, Not-in-family, Wife, Own-child, Unmarried, Other-relative]
  - &workclass
    type: vocabulary
    key: workclass
    vocabulary: [Self-emp-not-inc, Private, State-gov, Federal-gov, Local-gov, "?", Self-emp-inc,
                 Without-pay, Never-worked]
  - &occupation {type: hash, key: occupation, num_buckets: 1000}
  - &age_buckets {type: bucketized, key: age, boundaries: [18, 25, 30, 35, 40, 45, 50, 55, 60, 65]}
  - {type: crossed, keys: [education, occupation], num_buckets: 1000}
  - {type: crossed, keys: [*age_buckets, education, occupation], num_buckets: 1000}

dnn_columns:
  - {type: numeric, key: age}
  - {type: numeric, key: education_num}
  - {type: numeric, key: capital_gain}
  - {type: numeric, key: capital_loss}
  - {type: numeric, key: hours_per_week}
  - {type: indicator, of: *workclass}
  - {type: indicator, of: *education}
  - {type: indicator, of: *marital_status}
  - {type: indicator, of: *relationship}
  - {type: embedding, of: *occupation, dimension: 8}
