# conda env create -f environment.yml && conda activate vitalscape
# pip installs the libraries, as conda-forge does not yet have all of them for this Python.
name: vitalscape
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.15
  - pip
  - pip:
      - --editable .[cluster]
