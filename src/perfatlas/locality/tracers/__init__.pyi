from .table import TracerName as TracerName
