// Median QLEP regression under the logit link, on standardised columns.
data {
  int n, k;
  matrix[n, k] Z;  // the first column is 1
  vector[n] y;
  vector[k + 1] nus, centres, widths;  // of the t priors on the coefficients and log theta
}
transformed data {
  vector[n] log_l = log(-log(y));
  real log_c = log(log1p(log2()));
}
parameters {
  vector[k] beta;
  vector[1] log_shapes;
}
model {
  vector[n] log_t = log_c + exp(log_shapes[1]) * (log_l - log(log1p_exp(-(Z * beta))));
  vector[n] t = exp(log_t);
  target += n * log_shapes[1] + sum(log_t) + sum(t) - sum(expm1(t));
  append_row(beta, log_shapes) ~ student_t(nus, centres, widths);
}
