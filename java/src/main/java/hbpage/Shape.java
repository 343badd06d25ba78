package hbpage;

import java.lang.reflect.AccessibleObject;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.Type;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

/** The properties of a record or a bean, and how to make one. */
final class Shape {
  private static final ClassValue<Shape> KNOWN =
      new ClassValue<Shape>() {
        @Override
        protected Shape computeValue(Class<?> type) {
          try {
            return new Shape(type);
          } catch (ReflectiveOperationException | RuntimeException cause) {
            throw new HbpageException.Request(
                type.getName()
                    + " is no record or bean that hbpage may look into; use one, and open its"
                    + " package: "
                    + cause,
                cause);
          }
        }
      };

  private final Class<?> type;
  private final boolean isRecord;
  private final Map<String, Property> properties = new LinkedHashMap<>();

  /** Null for a class that has no constructor without arguments. */
  private Constructor<?> constructor;

  /** What the type variables of its parents stand for. */
  private final Map<Type, Class<?>> variables = new HashMap<>();

  private Shape(Class<?> type) throws ReflectiveOperationException {
    this.type = type;
    // Java 8 has no records, so their methods are found by name.
    isRecord = type.getSuperclass().getName().equals("java.lang.Record");
    if (isRecord) {
      readRecord();
    } else {
      readBean();
    }
  }

  static Shape of(Class<?> type) {
    if (type.getName().startsWith("java.") || type.isArray() || type.isInterface()) {
      throw new HbpageException.Request(
          type.getTypeName()
              + " is no record or bean; use one or a `Row`, or write a map or a list");
    }
    return KNOWN.get(type);
  }

  private void readRecord() throws ReflectiveOperationException {
    Object[] components = (Object[]) Class.class.getMethod("getRecordComponents").invoke(type);
    Class<?>[] types = new Class<?>[components.length];
    for (Object component : components) {
      Method getter = (Method) component.getClass().getMethod("getAccessor").invoke(component);
      Property property = property(getter.getName(), getter.getReturnType());
      property.getter = opened(getter);
      types[property.position] = property.type;
    }
    constructor = opened(type.getDeclaredConstructor(types));
  }

  private void readBean() {
    Set<String> passedOver = new HashSet<>();
    for (Class<?> at = type; at != Object.class; at = at.getSuperclass()) {
      for (Field field : at.getDeclaredFields()) {
        if (Modifier.isTransient(field.getModifiers())) {
          passedOver.add(plain(field.getName()));
        } else if (!Modifier.isStatic(field.getModifiers()) && !field.isSynthetic()) {
          Property property = property(field.getName(), field.getGenericType());
          property.field = property.field == null ? opened(field) : property.field;
        }
      }
      if (at.getGenericSuperclass() instanceof ParameterizedType) {
        Type[] given = ((ParameterizedType) at.getGenericSuperclass()).getActualTypeArguments();
        for (int n = 0; n < given.length; n++) {
          variables.put(at.getSuperclass().getTypeParameters()[n], classOf(given[n]));
        }
      }
    }
    for (Method method : type.getMethods()) {
      String name = accessed(method, "set", 1);
      if (name != null && !passedOver.contains(plain(name))) {
        Class<?> taken = classOf(method.getGenericParameterTypes()[0]);
        Property property = property(name, taken);
        // Of several setters, the one for the field's own type is taken.
        Class<?> held = property.field == null ? null : classOf(property.field.getGenericType());
        boolean fits = held != null && taken.isAssignableFrom(held);
        if (property.setter == null || fits) {
          property.setter = opened(method);
          property.type = fits ? held : taken;
        }
      }
    }
    for (Method method : type.getMethods()) {
      String name = accessed(method, method.getName().startsWith("is") ? "is" : "get", 0);
      if (name != null && !passedOver.contains(plain(name))) {
        Property property = property(name, method.getGenericReturnType());
        if (classOf(method.getGenericReturnType()).isAssignableFrom(property.type)) {
          property.getter = opened(method);
        }
      }
    }
    for (Constructor<?> candidate : type.getDeclaredConstructors()) {
      if (candidate.getParameterCount() == 0 && !Modifier.isAbstract(type.getModifiers())) {
        constructor = opened(candidate);
      }
    }
  }

  private Class<?> classOf(Type declared) {
    Type raw =
        declared instanceof ParameterizedType
            ? ((ParameterizedType) declared).getRawType()
            : declared;
    return raw instanceof Class ? (Class<?>) raw : variables.getOrDefault(raw, Object.class);
  }

  /** The name of the property that a method sets or gets, or null. */
  private static String accessed(Method method, String verb, int arguments) {
    String name = method.getName();
    boolean isAccessor =
        name.startsWith(verb)
            && name.length() > verb.length()
            && !Character.isLowerCase(name.charAt(verb.length()))
            && method.getParameterCount() == arguments
            && method.getDeclaringClass() != Object.class
            && !Modifier.isStatic(method.getModifiers());
    return isAccessor ? name.substring(verb.length()) : null;
  }

  /** The methods of a field {@code isPaid} are named after {@code Paid}. */
  private Property property(String name, Type declared) {
    String key = isRecord ? name : plain(name);
    if (!isRecord && Character.isUpperCase(name.charAt(0)) && !properties.containsKey(key)) {
      Property flag = properties.get("is" + key);
      if (flag != null) {
        flag.otherName = name;
        return flag;
      }
    }
    properties.putIfAbsent(key, new Property(name, classOf(declared), properties.size()));
    return properties.get(key);
  }

  /** Each of these fields that a property stands for, with that property. */
  Map<String, Property> match(Collection<String> fields, boolean isWrite) {
    boolean mayHide =
        properties.values().stream().anyMatch(it -> it.setter != null && it.field == null);
    Map<String, Property> matches = new LinkedHashMap<>();
    for (Property property : properties.values()) {
      List<String> found = candidates(property.name, fields);
      found = found.isEmpty() ? candidates(property.otherName, fields) : found;
      boolean isComputed = !isRecord && property.field == null && property.setter == null;
      if (isComputed && !isWrite
          || found.isEmpty() && (isComputed || mayHide && property.isHidden())) {
        continue;
      }
      if (found.size() != 1 || matches.put(found.get(0), property) != null) {
        throw new HbpageException.Request(
            String.format(
                "`%s` of %s needs one field of its own, among %s; rename it, or make it transient",
                property.name, type.getSimpleName(), fields));
      }
    }
    return matches;
  }

  /** The field with this very name, or else those like it. {@code rowKey} is like {@code _key}. */
  private static List<String> candidates(String name, Collection<String> fields) {
    if (fields.contains(name)) {
      return Collections.singletonList(name);
    }
    return fields.stream()
        .filter(it -> plain(it.replaceFirst("^_(?!rows$)", "row")).equals(plain(name)))
        .distinct()
        .collect(Collectors.toList());
  }

  private static String plain(String name) {
    StringBuilder kept = new StringBuilder();
    for (char c : name.toLowerCase(Locale.ROOT).toCharArray()) {
      if (Character.isLetterOrDigit(c)) {
        kept.append(c);
      }
    }
    return kept.toString();
  }

  void checkMakeable() {
    if (constructor == null) {
      throw new HbpageException.Request(
          type.getName()
              + " cannot be made; give it a constructor with no arguments, and if it is nested,"
              + " make it static");
    }
  }

  /** An object with each value in the property beside it, where there is one. */
  Object make(Property[] targets, Object[] values) {
    try {
      Object[] arguments = new Object[isRecord ? properties.size() : 0];
      Object bean = isRecord ? null : constructor.newInstance(arguments);
      for (int at = 0; at < values.length; at++) {
        if (targets[at] != null && isRecord) {
          arguments[targets[at].position] = values[at];
        } else if (targets[at] != null) {
          targets[at].set(bean, values[at]);
        }
      }
      return isRecord ? constructor.newInstance(arguments) : bean;
    } catch (ReflectiveOperationException failure) {
      throw failed("cannot make a " + type.getName(), failure);
    }
  }

  private static HbpageException failed(String what, ReflectiveOperationException failure) {
    Throwable cause = failure instanceof InvocationTargetException ? failure.getCause() : failure;
    return new HbpageException.Record(what + ": " + cause, cause);
  }

  private static <T extends AccessibleObject> T opened(T member) {
    member.setAccessible(true);
    return member;
  }

  /** It is reached through its methods, or where it has none, through its field. */
  static final class Property {
    final String name;
    final int position;
    private String otherName;
    Class<?> type;
    private Field field;
    private Method setter;
    private Method getter;

    Property(String name, Class<?> type, int position) {
      this.name = name;
      otherName = name;
      this.type = type;
      this.position = position;
    }

    /** Whether it may only be where a setter of another name keeps its value. */
    private boolean isHidden() {
      return setter == null && getter == null && !Modifier.isPublic(field.getModifiers());
    }

    private void set(Object bean, Object value) throws ReflectiveOperationException {
      if (setter == null) {
        field.set(bean, value);
      } else {
        setter.invoke(bean, value);
      }
    }

    Object get(Object record) {
      if (getter == null && (field == null || !field.getType().isAssignableFrom(type))) {
        throw new HbpageException.Request("`" + name + "` cannot be written; give it a getter");
      }
      try {
        return getter == null ? field.get(record) : getter.invoke(record);
      } catch (ReflectiveOperationException failure) {
        throw failed("cannot get `" + name + "`", failure);
      }
    }
  }
}
