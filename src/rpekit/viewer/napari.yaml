name: rpekit
display_name: rpekit
categories: [Annotation, Measurement, Segmentation]
contributions:
  commands:
    - id: rpekit.read_result
      title: Open an rpekit result
      python_name: rpekit.viewer.reader:get_reader
    - id: rpekit.analysis
      title: Analyse the open image
      python_name: rpekit.viewer.analysis:AnalysisPanel
  readers:
    - command: rpekit.read_result
      accepts_directories: true
      filename_patterns: ["*summary.json", "*labels.ome.tif", "*cells.csv", "*report.html"]
  widgets:
    - command: rpekit.analysis
      display_name: Analyse
