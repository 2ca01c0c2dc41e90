//! Native engines.

use numpy::ndarray::{Array2, ArrayView2};
use numpy::{PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, ToPyArray};
use permutant_core::columns::{Chunk, Columns, Encoding};
use permutant_core::engines::kernel::KernelMachine;
use permutant_core::engines::linear::{Coefficients, Float, Linear};
use permutant_core::engines::link::Head;
use permutant_core::engines::network::Network;
use permutant_core::engines::trees::{Kernel, OutOfBag, Trees};
use permutant_core::engines::updating::{EveryColumn, Model, Updating};
use permutant_core::engines::{Engine, Native, Pass};
use permutant_core::parallel::Workers;
use pyo3::prelude::*;

use crate::context::{PyContext, to_python};
use crate::ensemble::PyEnsemble;
use crate::metric::PyMetric;
use crate::step::{PyChain, head_of};
use crate::vector_models::{PyActivation, PyNeighbors, PyTerm};

#[derive(FromPyObject)]
enum PyChunk<'py> {
    F64(PyReadonlyArray2<'py, f64>),
    F32(PyReadonlyArray2<'py, f32>),
    Bytes {
        values: PyReadonlyArray2<'py, u8>,
        numbers: Vec<f64>,
    },
    Sparse {
        starts: PyReadonlyArray1<'py, i64>,
        rows: PyReadonlyArray1<'py, u32>,
        values: PyReadonlyArray1<'py, f64>,
    },
}

/// What both native engines are given beside their model.
#[derive(FromPyObject)]
struct Setup<'py> {
    n_rows: usize,
    chunks: Bound<'py, PyAny>,
    head: Vec<PyChain<'py>>,
    keep_ties: bool,
    context: Bound<'py, PyContext>,
}

impl Setup<'_> {
    fn columns<E: Encoding>(&self, encoding: &E) -> PyResult<Columns<E::Value>> {
        let mut columns = Columns::new(self.n_rows);
        for chunk in self.chunks.try_iter()? {
            let chunk: PyChunk = chunk?.extract()?;
            let chunk = match &chunk {
                PyChunk::F64(values) => Chunk::F64(values.as_array()),
                PyChunk::F32(values) => Chunk::F32(values.as_array()),
                PyChunk::Bytes { values, numbers } => {
                    Chunk::Bytes(values.as_array(), numbers[..].try_into()?)
                }
                PyChunk::Sparse { starts, rows, values } => Chunk::Sparse {
                    n_rows: self.n_rows,
                    starts: starts.as_slice()?,
                    rows: rows.as_slice()?,
                    values: values.as_slice()?,
                },
            };
            self.context
                .get()
                .enter(self.chunks.py(), |workers| columns.append(chunk, encoding, workers))?;
        }
        Ok(columns)
    }

    fn head(&self) -> Head {
        head_of(&self.head)
    }

    fn native<E: Engine + 'static>(
        &self,
        engine: impl FnOnce(&Workers) -> permutant_core::Result<E> + Send,
    ) -> PyResult<PyNative> {
        let head = self.head();
        let native = |workers: &Workers| Native::new(Box::new(engine(workers)?), head, workers);
        self.context.get().enter(self.chunks.py(), native).map(PyNative)
    }

    fn updating(&self, model: impl Model + 'static, float32: bool) -> PyResult<PyNative> {
        if float32 { self.updating_in::<f32>(model) } else { self.updating_in::<f64>(model) }
    }

    fn updating_in<T: Float>(&self, model: impl Model + 'static) -> PyResult<PyNative> {
        let (columns, keep_ties) = (self.columns(&EveryColumn::<T>::default())?, self.keep_ties);
        self.native(|workers| Updating::new(model, columns, keep_ties, workers))
    }

    fn linear<T: Float>(&self, values: Vec<f64>, intercepts: Vec<f64>) -> PyResult<PyNative> {
        let model = Coefficients::<T>::new(values, intercepts).map_err(to_python)?;
        let (columns, keep_ties) = (self.columns(&model)?, self.keep_ties);
        self.native(|workers| Linear::new(model, columns, keep_ties, workers))
    }
}

/// A copy of a pass, with one row for each channel.
pub fn pass_to_python<'py>(py: Python<'py>, pass: Pass) -> Bound<'py, PyArray2<f64>> {
    view_of(pass).to_pyarray(py)
}

fn view_of(pass: Pass<'_>) -> ArrayView2<'_, f64> {
    let shape = (pass.n_channels(), pass.n_rows);
    ArrayView2::from_shape(shape, pass.values).expect("a pass has whole channels")
}

#[pyclass(name = "Native", module = "permutant._core", frozen)]
pub struct PyNative(pub Native);

#[pymethods]
impl PyNative {
    #[staticmethod]
    fn trees(ensemble: &mut PyEnsemble, setup: Setup) -> PyResult<Self> {
        let ensemble = ensemble.take()?;
        let columns = setup.columns(ensemble.encoder())?;
        let (keep_ties, level) = (setup.keep_ties, setup.context.get().level);
        setup.native(|_| Trees::new(ensemble, columns, keep_ties, None, level))
    }

    #[staticmethod]
    fn out_of_bag(
        ensemble: &mut PyEnsemble,
        left_out: PyReadonlyArray2<u8>,
        metrics: Vec<Bound<PyMetric>>,
        setup: Setup,
    ) -> PyResult<Option<(Self, Vec<PyMetric>)>> {
        let ensemble = ensemble.take()?;
        let (columns, head) = (setup.columns(ensemble.encoder())?, setup.head());
        let metrics: Vec<_> = metrics.iter().map(|metric| &metric.get().metric).collect();
        let left_out = left_out.as_array().rows().into_iter().map(|bits| bits.to_vec()).collect();
        let level = setup.context.get().level;
        let prepared = setup.context.get().enter(setup.chunks.py(), |workers| {
            // Keeping ties leaves the leaves unrounded.
            let trees = Trees::new(ensemble, columns, true, Some(Kernel::Paths), level)?;
            OutOfBag::prepare(trees, head, left_out, &metrics, workers)
        })?;
        let Some((native, pooled)) = prepared else { return Ok(None) };
        let pooled = pooled.into_iter().map(|metric| PyMetric::new(metric, native.baseline()));
        let pooled = pooled.collect();
        Ok(Some((Self(native), pooled)))
    }

    #[staticmethod]
    fn linear(
        coefficients: PyReadonlyArray2<f64>,
        intercepts: Vec<f64>,
        float32: bool,
        setup: Setup,
    ) -> PyResult<Self> {
        let values = coefficients.as_array().t().iter().copied().collect();
        if float32 {
            setup.linear::<f32>(values, intercepts)
        } else {
            setup.linear::<f64>(values, intercepts)
        }
    }

    #[staticmethod]
    fn kernel(
        terms: Vec<PyTerm>,
        intercepts: Vec<f64>,
        float32: bool,
        setup: Setup,
    ) -> PyResult<Self> {
        let terms: Vec<_> = terms.iter().map(PyTerm::view).collect();
        setup.updating(KernelMachine::new(&terms, intercepts).map_err(to_python)?, float32)
    }

    #[staticmethod]
    fn network(
        layers: Vec<(PyReadonlyArray2<f64>, Vec<f64>)>,
        activation: &PyActivation,
        float32: bool,
        setup: Setup,
    ) -> PyResult<Self> {
        let layers: Vec<_> =
            layers.iter().map(|(weights, biases)| (weights.as_array(), biases.clone())).collect();
        setup.updating(Network::new(&layers, activation.0).map_err(to_python)?, float32)
    }

    #[staticmethod]
    fn neighbors(model: PyNeighbors, float32: bool, setup: Setup) -> PyResult<Self> {
        setup.updating(model.into_model()?, float32)
    }

    /// A read-only view, as the predictions for many classes can be far larger than X.
    #[allow(unsafe_code)]
    fn baseline<'py>(this: &Bound<'py, Self>) -> Bound<'py, PyArray2<f64>> {
        let view = view_of(this.get().0.baseline());
        // SAFETY: The array keeps `this` alive, which is frozen, so its values never move or change.
        let array = unsafe { PyArray2::borrow_from_array(&view, this.clone().into_any()) };
        array.readwrite().make_nonwriteable();
        array
    }

    fn sample<'py>(
        &self,
        rows: PyReadonlyArray1<'py, u32>,
        donors: PyReadonlyArray1<'py, u32>,
        columns: Vec<u32>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let (py, rows, donors) = (rows.py(), rows.as_slice()?, donors.as_slice()?);
        let channels = py.detach(|| self.0.sample(rows, donors, &columns)).map_err(to_python)?;
        let values = Array2::from_shape_fn((channels.len(), rows.len()), |(channel, row)| {
            channels[channel][row]
        });
        Ok(PyArray2::from_owned_array(py, values))
    }

    fn widths(&self) -> PyResult<Vec<usize>> {
        self.0.widths().map_err(to_python)
    }

    fn read_columns(&self) -> Vec<usize> {
        let engine = self.0.engine();
        (0..engine.n_columns()).filter(|&column| engine.reads(column)).collect()
    }

    fn unusual_rows(&self, most: usize) -> Vec<u32> {
        self.0.engine().unusual_rows(most)
    }

    fn fingerprint(&self) -> u64 {
        self.0.engine().fingerprint()
    }
}
