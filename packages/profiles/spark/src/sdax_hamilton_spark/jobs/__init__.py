"""Knowing whose each Spark job is, and stopping it.

Spark tags jobs by thread, but a node's work follows its context: tasks share the loop's thread, and
hand calls to other threads. PySpark has no public way to bridge the two, nor to learn that a job's
tasks have ended, so this package alone reaches into PySpark, Py4J and the JVM.
"""
